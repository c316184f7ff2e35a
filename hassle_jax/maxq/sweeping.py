"""Model-based MAXQ, with prioritized sweeping (Moore and Atkeson, 1993). The design is ours.

One model of the primitive actions serves every task. A completion value obeys a one-step equation:
follow the child's greedy action, and then take V(i, s') if the child is done, or else C(i, s', a).
So a backup of one state updates every task at once, whichever was running.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from envs_jax._xla.arrays import largest, read, smallest, write
from hassle_jax.maxq.hierarchy import INNER, NEED, VISITS, Hierarchy, Values, as_parent_sees, take
from hassle_jax.maxq.layout import ZERO
from hassle_jax.maxq.learning import Step, nudge
from hassle_jax.maxq.settings import MaxqSettings
from hassle_jax.maxq.unrolling import ABSENT

FREE = -1
NEGLIGIBLE = 1e-4  # a state whose priority is this low is not backed up


class Model(NamedTuple):
    """For each state, the outcomes that were seen from it and its predecessors (`sources`)."""

    outcomes: Array  # i32[states, room], each packs a leaf, the next state and `terminated`
    counts: Array  # f32[states, room]
    sources: Array  # i32[states, room]
    priority: Array  # f32[states]

    @staticmethod
    def init(states: int, room: int) -> "Model":
        free, zeros = (
            jnp.full((states, room), FREE, jnp.int32),
            jnp.zeros((states, room), jnp.float32),
        )
        return Model(free, zeros, free, zeros[:, 0])

    def observe(self, h: Hierarchy, leaf: Array, step: Step, where: Array) -> "Model":
        """Records a step. Full lists drop their rarest outcome, or an arbitrary predecessor."""
        outcome, counts = (
            (2 * step.after + step.terminated) * h.leaves + leaf,
            read(self.counts, step.state),
        )
        rank, i = smallest(jnp.where(read(self.outcomes, step.state) == outcome, -1.0, counts))
        sources = read(self.sources, step.after)
        spare = jnp.where(
            sources == FREE, 1.0, 2.0 + (jnp.arange(len(sources)) != step.state % len(sources))
        )
        _, j = smallest(jnp.where(sources == step.state, 0, spare))
        return Model(
            write(self.outcomes, step.state, i, value=outcome, where=where),
            write(self.counts, step.state, i, value=1 + (rank < 0) * read(counts, i), where=where),
            write(self.sources, step.after, j, value=step.state, where=where & ~step.terminated),
            write(self.priority, step.state, value=jnp.float32(1e30), where=where),
        )


def sweep(
    s: MaxqSettings, h: Hierarchy, table: Array, model: Model, where: Array
) -> tuple[Array, Model]:
    """Backs up the states of highest priority."""

    def go_on(carry: tuple[Array, ...]) -> Array:
        return where & (carry[0] < s.model.backups) & (carry[3] > NEGLIGIBLE)

    def back_up(carry: Any) -> Any:
        count, table, priority, _, state = carry
        table, change = _back_up(s, h, table, model, state)
        sources = read(model.sources, state)

        def raise_priority(i: Array, priority: Array) -> Array:
            source = read(sources, i)
            return write(priority, source, value=jnp.maximum(read(priority, source), change))

        priority = write(priority, state, value=(1 - s.alpha) * change)
        priority = lax.fori_loop(
            0, (sources != FREE).sum(dtype=jnp.int32), raise_priority, priority
        )
        return count + 1, table, priority, *largest(priority)

    first = jnp.int32(0), table, model.priority, *largest(model.priority)
    _, table, priority, *_ = lax.while_loop(go_on, back_up, first)
    return table, model._replace(priority=priority)


def _back_up(
    s: MaxqSettings, h: Hierarchy, table: Array, model: Model, state: Array
) -> tuple[Array, Array]:
    """Updates every task's completions in `state`. Returns the table and the largest change."""
    child, now = read(h.child, state), h.evaluate(table, state)
    first_leaf = take(_greedy_leaves(h, child, now), jnp.maximum(child, 0))
    outcomes, counts = read(model.outcomes, state), read(model.counts, state)

    def add(i: Array, sums: tuple[Array, Array]) -> tuple[Array, Array]:
        result, leaf = jnp.divmod(read(outcomes, i), h.leaves)
        rest, source = _completions(h, table, child, result >> 1, result & 1 == 1)
        # Without discounting, a step that stays in the same cell says nothing about its value.
        tells = (first_leaf == leaf) & (child != ABSENT) & ((source != now.cell) | (s.gamma < 1))
        weight = jnp.where(tells, read(counts, i), 0)
        return sums[0] + weight[..., None] * rest, sums[1] + weight

    zeros = jnp.zeros((*child.shape, VISITS), jnp.float32)
    known = (outcomes != FREE).sum(dtype=jnp.int32)
    sums, weights = lax.fori_loop(0, known, add, (zeros, zeros[..., 0]))
    hope = s.model.optimism * s.initial_value * (jnp.arange(VISITS) != NEED)
    targets = ((s.gamma * sums + hope) / (weights + s.model.optimism)[..., None]).reshape(
        -1, VISITS
    )
    cells, tried = now.cell.ravel(), weights.ravel() > 0

    def update(i: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        table, cell, target = carry[0], read(cells, i), read(targets, i)
        counts = read(tried, i) & (cell != ZERO)
        change = jnp.where(counts, s.alpha * jnp.abs(target - read(table, cell)[:VISITS]).max(), 0)
        return nudge(table, cell, target, s.rate, counts & ~jnp.isnan(change)), jnp.maximum(
            carry[1], change
        )

    return lax.fori_loop(0, len(cells), update, (table, jnp.float32(0)))


def _greedy_leaves(h: Hierarchy, child: Array, now: Values) -> Array:
    """i32[nodes], the leaf that each node reaches by greedy choices."""
    leaves, first = jnp.arange(h.leaves, dtype=jnp.int32), 0
    chosen = jnp.maximum(jax.vmap(read)(child, now.best), 0)
    for count in h.levels:
        leaves, first = (
            jnp.append(leaves, take(leaves, chosen[first : first + count])),
            first + count,
        )
    return leaves


def _completions(
    h: Hierarchy, table: Array, child: Array, after: Array, terminated: Array
) -> tuple[Array, Array]:
    """f32[tasks, slots, 3], each call's completion value after one step has led to `after`.

    Also returns the cell that holds that value, or ZERO where the call has ended.
    """
    ahead, done = h.evaluate(table, after), read(h.done, after) | terminated
    pseudo = read(h.pseudo_reward, after)[:, None] * (jnp.arange(VISITS) == INNER)
    value = jnp.where(done[h.leaves :, None], pseudo, ahead.v[h.leaves :])
    unearned = take(jnp.where(done[:, None], 0, as_parent_sees(ahead.v)), jnp.maximum(child, 0))
    goes_on = (read(h.child, after) == child) & (child >= h.leaves) & ~terminated
    rest = jnp.where(
        goes_on[..., None], take(table, ahead.cell)[..., :VISITS], value[:, None] - unearned
    )
    return rest, jnp.where(goes_on, ahead.cell, ZERO)
