"""MAXQ-Q with all-states updating. With no pseudo-rewards it is MAXQ-0."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from envs_jax._xla.arrays import read, read_now, write
from hassle_jax.learning.layers import one_hot
from hassle_jax.maxq.hierarchy import (
    INNER,
    NEED,
    OUTER,
    VISITS,
    Hierarchy,
    as_parent_sees,
    with_left,
)
from hassle_jax.maxq.layout import ZERO
from hassle_jax.maxq.settings import MaxqSettings
from hassle_jax.maxq.stack import Stack


class Step(NamedTuple):
    """The last primitive step."""

    state: Array  # i32[]
    after: Array  # i32[]
    reward: Array  # f32[]
    terminated: Array  # bool[]
    finished: Array  # bool[depth + 1], what it has ended at each level of the stack

    @property
    def highest(self) -> Array:
        """The level of the highest task that has finished. All below it are off the stack too."""
        levels = jnp.arange(len(self.finished), dtype=jnp.int32)
        return jnp.where(self.finished, levels, len(levels)).min()


class Trail(NamedTuple):
    """The last states, in a ring."""

    states: Array  # i32[length]
    cursor: Array  # i32[]

    def add(self, state: Array, where: Array) -> "Trail":
        cursor = (self.cursor + where) % len(self.states)
        return Trail(write(self.states, cursor, value=state, where=where), cursor)

    def back(self, steps: Array) -> Array:
        return read(self.states, (self.cursor - steps + len(self.states)) % len(self.states))


def nudge(
    table: Array, cell: Array, target: Array, rate: Callable[[Array], Array], where: Array
) -> Array:
    """Moves a cell towards f32[3]. `rate` is a function of its visits."""
    row = read(table, cell)
    values = row[:VISITS] + rate(row[VISITS]) * (target - row[:VISITS])
    return write(
        table, cell, value=jnp.append(values, row[VISITS] + 1), where=where & (cell != ZERO)
    )


def ran_dry(h: Hierarchy, step: Step) -> Array:
    return (
        jnp.bool(False) if h.supply is None else step.terminated & (read(h.supply, step.after) == 0)
    )


def learn_leaf(
    s: MaxqSettings, h: Hierarchy, table: Array, leaf: Array, step: Step, where: Array
) -> tuple[Array, Array]:
    """V(a, s) moves towards the reward, unless the resource ran out. Also returns the error."""
    used = (
        jnp.int32(0)
        if h.supply is None
        else read(h.supply, step.state) - read(h.supply, step.after)
    )
    target = jnp.stack([step.reward, step.reward, jnp.maximum(used, 0).astype(jnp.float32)])
    rate = (lambda visits: 1 / (1 + visits)) if s.model.on else s.rate
    cell = read(h.leaf_cell, step.state, leaf)
    error = step.reward - read_now(table, cell, jnp.int32(OUTER))
    # The test for NaN puts the write after that read, or JAX 0.10 would copy the table.
    return nudge(table, cell, target, rate, where & ~ran_dry(h, step) & ~jnp.isnan(error)), error


def learn_completions(
    s: MaxqSettings,
    h: Hierarchy,
    table: Array,
    trail: Trail,
    stack: Stack,
    step: Step,
    where: Array,
) -> Array:
    """Every task whose child has left the stack learns, lowest first, unless it was interrupted."""
    depth = (stack.node >= h.leaves).sum(dtype=jnp.int32)
    top = jnp.maximum(step.highest - 1, 0)

    def level(i: Array, table: Array) -> Array:
        k = depth - 1 - i
        interrupted = (k >= step.highest) & ~read(step.finished, k)
        return _learn_call(s, h, table, trail, stack, step, k, ~interrupted)

    return lax.fori_loop(0, jnp.where(where, depth - top, 0), level, table)


def _learn_call(
    s: MaxqSettings,
    h: Hierarchy,
    table: Array,
    trail: Trail,
    stack: Stack,
    step: Step,
    k: Array,
    where: Array,
) -> Array:
    """C(i, s, a) moves towards gamma^N V(i, s'), for each state s that a was in, newest first."""
    task, slot, child = read(stack.node, k) - h.leaves, read(stack.slot, k), read(stack.node, k + 1)
    finished = read(step.finished, k)

    def from_low() -> tuple[Array, Array]:
        ahead = h.evaluate_low(table, step.after, task)
        leaf = jnp.maximum(read(h.child, step.after, task, ahead.best[0]), 0)
        return read(ahead.cell[0], ahead.best[0]), read(table, read(h.leaf_cell, step.after, leaf))[
            :VISITS
        ]

    def from_any() -> tuple[Array, Array]:
        ahead = h.evaluate(table, step.after)
        best, v = read(ahead.best, task), as_parent_sees(ahead.v)
        value = read(v, jnp.maximum(read(h.child, step.after, task, best), 0))
        # A child that was cut short has promised more than it earned.
        unearned = jnp.where(read(step.finished, k + 1), 0, read(v, child))
        return read(ahead.cell, task, best), jnp.where(finished, 0, value) - unearned

    # The cell of C(i, s', a*), and V(a*, s').
    onward, value = lax.cond(h.is_low(task), from_low, from_any)
    onward, value = (
        jnp.where(finished, ZERO, onward),
        jnp.where(finished & h.is_low(task), 0, value),
    )
    value += one_hot(jnp.int32(INNER), VISITS, finished * read(h.pseudo_reward, step.after, task))
    usual = read(table, read(h.leaf_cell, step.state, jnp.maximum(stack.node[-1], 0)))[OUTER]
    penalty = jnp.where(
        ran_dry(h, step) & (k == 0) & (jnp.arange(VISITS) != NEED), step.reward - usual, 0
    )
    steps = read(stack.steps, k)

    def update(j: Array, carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        table, discount, left = carry
        state = trail.back(j)
        cell, gamma = (
            read(h.cell, state, task, slot),
            jnp.where(jnp.arange(VISITS) == NEED, 1, s.gamma),
        )
        if h.supply is not None:
            left = jnp.minimum(left, read(h.supply, state))
            cell = jnp.where(k == 0, with_left(cell, left), cell)
        target = discount * (penalty + gamma * (value + read(table, onward)[:VISITS]))
        # Where the state has since given the call other parameters, this was not that call.
        counts = (read(h.child, state, task, slot) == child) & (s.all_states | (j == steps - 1))
        return nudge(table, cell, target, s.rate, counts), discount * gamma, left

    left = jnp.int32(0) if h.supply is None else read(h.supply, step.after)
    count = jnp.where(where, jnp.minimum(steps, len(trail.states)), 0)
    return lax.fori_loop(0, count, update, (table, jnp.ones(VISITS, jnp.float32), left))[0]
