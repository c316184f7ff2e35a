"""How the high level learns its Advantage values A(start, subgoal), section 2.1."""

from typing import Any, NamedTuple, Protocol

import jax.numpy as jnp
from jax import Array

from envs_jax.arrays import largest, read
from hassle_jax.hassle.aravq import GOAL_HLO
from hassle_jax.hassle.attempt import Attempt
from hassle_jax.learning.advantage import Level, advantage_step, state_value
from hassle_jax.learning.layers import one_hot


class Lesson(NamedTuple):
    """What an attempt teaches."""

    reached: Array  # i32[], or -1 after a time-out, which `one_hot` turns into zeros
    step: Array  # f32[], equation 1's change to A(start, reached)
    penalty: Array  # f32[hlos], equation 2's changes to A(start, .)
    trace: Array  # f32[], how far earlier choices share in `step`: gamma, or 0 after a detour


class HighLevel(Protocol):
    """What holds the values. A `context` is its view of the episode so far."""

    def init(self, key: Array) -> tuple[Any, Any]:
        """Returns `(weights, context)`."""

    def forget(self, context: Any) -> Any:
        """The context before an episode."""

    def look(self, weights: Any, context: Any, hlo: Array) -> tuple[Any, Array]:
        """Returns the context once `hlo` is seen, and A(hlo, .)."""

    def update(self, weights: Any, context: Any, lesson: Lesson, ended: Array) -> Any:
        """Returns the weights after the lesson, or unchanged if not `ended`."""


def offered(advantages: Array, start: Array, allocated: Array) -> Array:
    """A(start, .), with -inf for `start` itself and for HLOs that are not allocated yet."""
    hlo = jnp.arange(len(advantages))
    return jnp.where((hlo != start) & (hlo < allocated), advantages, -jnp.inf)


def lesson(level: Level, now: Array, ahead: Array, attempt: Attempt, allocated: Array) -> Lesson:
    """`now` is A(start, .) and `ahead` is A(reached, .)."""
    reached, subgoal = attempt.seen, attempt.subgoal

    # Equation 1: learn as if the HLO that was reached had been the subgoal.
    value, best = largest(offered(now, attempt.start, allocated))
    next_value = jnp.where(reached == GOAL_HLO, 0, state_value(offered(ahead, reached, allocated)))
    step = advantage_step(level, read(now, reached), value, attempt.reward, next_value)

    # Equation 2: a subgoal that was missed loses value.
    penalty = level.alpha * (0 - read(now, subgoal))

    return Lesson(
        reached=jnp.where(attempt.moved, reached, -1),
        step=jnp.where(attempt.moved, step, 0),
        penalty=one_hot(subgoal, len(now), jnp.where(attempt.missed, penalty, 0)),
        trace=jnp.where(reached == best, jnp.float32(level.gamma), 0),
    )
