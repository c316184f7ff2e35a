"""The high-level policy: a table of Advantage values A[start, subgoal], section 2.1."""

import jax.numpy as jnp
from jax import Array

from envs_jax.arrays import read, write
from hassle_jax.hassle.aravq import GOAL_HLO
from hassle_jax.hassle.attempt import Attempt
from hassle_jax.learning.advantage import Level, advantage_step, state_value


def offered(table: Array, start: Array, allocated: Array) -> Array:
    """A(start, .), with -inf for `start` itself and for HLOs that are not allocated yet."""
    hlo = jnp.arange(len(table))
    return jnp.where((hlo != start) & (hlo < allocated), read(table, start), -jnp.inf)


def learn(level: Level, table: Array, attempt: Attempt, allocated: Array, ended: Array) -> Array:
    start, reached = attempt.start, attempt.seen
    a, hlo = read(table, start), jnp.arange(len(table))

    # Equation 1: learn as if the HLO that was reached had been the subgoal.
    value = state_value(offered(table, start, allocated))
    next_value = jnp.where(reached == GOAL_HLO, 0, state_value(offered(table, reached, allocated)))
    change = advantage_step(level, a, value, attempt.reward, next_value)
    a += jnp.where(attempt.moved & (hlo == reached), change, 0)

    # Equation 2: a subgoal that was missed loses value.
    a += jnp.where(attempt.missed & (hlo == attempt.subgoal), level.alpha * (0 - a), 0)
    return write(table, start, value=a, where=ended)
