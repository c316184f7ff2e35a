"""The tables that a compiled step reads, and the MAXQ decomposition of a state's value."""

from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from envs_jax._xla.arrays import largest_with, read
from envs_jax.finite.variables import columns
from hassle_jax.maxq.layout import ZERO, Layout
from hassle_jax.maxq.unrolling import ABSENT

# The columns of the learned table. A leaf's cell holds V, and a call's cell the completion C.
# INNER includes the task's own pseudo-rewards and OUTER does not. NEED is the use of a resource.
OUTER, INNER, NEED, VISITS = range(4)
# A penalty per slot that breaks ties consistently. Otherwise a parent would mix two child policies.
ORDER = 1e-4


class Values(NamedTuple):
    """The values in one state. A task's index is its node's index minus the number of leaves."""

    v: Array  # f32[nodes, 3], under each task's greedy child; 0 where it is done
    q: Array  # f32[tasks, slots], the inner Q-values, or -inf where a child cannot run
    best: Array  # i32[tasks]
    cell: Array  # i32[tasks, slots]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Hierarchy:
    leaf_cell: Array | np.ndarray  # i32[states, leaves]
    child: Array | np.ndarray  # i32[states, tasks, slots], a node or ABSENT
    cell: Array | np.ndarray  # i32[states, tasks, slots]
    done: Array | np.ndarray  # bool[states, nodes]; always true for a leaf
    goal: Array | np.ndarray  # bool[states, tasks]
    pseudo_reward: Array | np.ndarray  # f32[states, tasks]
    action: Array | np.ndarray  # i32[leaves]
    kind: Array | np.ndarray  # i32[tasks], an index into `names`
    supply: Array | np.ndarray | None  # i32[states], the amount of the resource
    levels: tuple[int, ...] = field(metadata={"static": True})  # the number of tasks at each height
    names: tuple[str, ...] = field(metadata={"static": True})  # task names, without parameters
    sizes: tuple[int, ...] = field(metadata={"static": True})  # of the variables
    cells: int = field(metadata={"static": True})

    @property
    def leaves(self) -> int:
        return len(self.action)

    @property
    def root(self) -> int:
        return self.leaves + len(self.kind) - 1

    def evaluate(self, table: Array, state: Array) -> Values:
        """Q(i, s, a) = V(a, s) + C(i, s, a), from the leaves up."""
        children, cells = read(self.child, state), read(self.cell, state)
        v, found, first = self._leaf_values(table, state), [], 0
        for count in self.levels:
            tasks, first = slice(first, first + count), first + count
            values = self._choose(
                table, state, v, children[tasks], cells[tasks], first == len(self.kind)
            )
            v = jnp.concatenate([v, values.v])
            found.append(values[1:])
        return Values(v, *map(jnp.concatenate, zip(*found, strict=True)))

    def evaluate_low(self, table: Array, state: Array, task: Array) -> Values:
        """`evaluate` for one task whose children are all leaves, which is all most steps need."""
        child, cell = (read(x, state, task)[None] for x in (self.child, self.cell))
        return self._choose(table, state, self._leaf_values(table, state), child, cell, False)

    def is_low(self, task: Array) -> Array:
        return task < self.levels[0] * (len(self.levels) > 1)

    def _leaf_values(self, table: Array, state: Array) -> Array:
        return take(table, read(self.leaf_cell, state))[:, :VISITS]

    def _choose(
        self, table: Array, state: Array, v: Array, child: Array, cell: Array, is_root: bool
    ) -> Values:
        """Evaluates some tasks, given their children's `v`. A parent sees only outer values."""
        outer, need = (take(v[:, x], jnp.maximum(child, 0)) for x in (OUTER, NEED))
        if self.supply is not None and is_root:
            left = jnp.round(read(self.supply, state) - jnp.maximum(need, 0))
            cell = with_left(cell, left.astype(jnp.int32))
        c = take(table, cell)
        q = jnp.where(
            child == ABSENT, -jnp.inf, outer + c[..., INNER] - ORDER * jnp.arange(child.shape[-1])
        )
        # Use one reduction, or XLA recomputes each level for every use by the level above.
        rest = outer + c[..., OUTER], *[need + c[..., NEED]] * (self.supply is not None)
        top, best, *chosen = largest_with(q, *rest)
        zero = jnp.zeros_like(top)
        values = chosen[0], jnp.where(top == -jnp.inf, 0, top + ORDER * best), [*chosen, zero][1]
        return Values(jnp.stack(values, axis=1), q, best, cell)


def as_parent_sees(v: Array) -> Array:
    """Replaces inner values by outer ones, which hides a child's pseudo-rewards from its parent."""
    return jnp.where(jnp.arange(VISITS) == INNER, v[..., OUTER, None], v)


def with_left(cell: Array, left: Array) -> Array:
    """The root's cell for the case that `left` units of the resource remain after its child."""
    return jnp.where(cell == ZERO, ZERO, cell + jnp.maximum(left, 0))


@lru_cache(16)
def hierarchy(layout: Layout, pseudo_rewards: bool) -> Hierarchy:
    g = layout.unrolled
    written = [node.task.name for node in g.nodes]
    names = tuple(dict.fromkeys(written))
    supply = layout.resource and columns(g.graph.variables)[layout.resource].astype(np.int32)
    return Hierarchy(
        layout.leaf_cell,
        g.child,
        layout.cell,
        np.pad(g.done, ((0, 0), (len(g.leaves), 0)), constant_values=True),
        g.goal,
        (g.pseudo_reward * pseudo_rewards).astype(np.float32),
        np.array([leaf.action for leaf in g.leaves], np.int32),
        np.array(list(map(names.index, written)), np.int32),
        supply if isinstance(supply, np.ndarray) else None,
        tuple(len(list(same)) for _, same in groupby(written, g.heights.get)),
        names,
        tuple(g.graph.variables.values()),
        layout.size,
    )


def take(table: Array, rows: Array) -> Array:
    return table.at[rows.astype(jnp.uint32)].get(mode="promise_in_bounds")
