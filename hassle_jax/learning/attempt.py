"""One subpolicy's attempt at one subgoal."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from hassle_jax.learning.aravq import GOAL_HLO


class Attempt(NamedTuple):
    start: Array  # i32[], the HLO o_s
    subgoal: Array  # i32[], the HLO o_g
    subpolicy: Array  # i32[]
    seen: Array  # i32[], the HLO perceived last; o_r once it differs from `start`
    duration: Array  # i32[], steps so far
    reward: Array  # f32[], from the environment, so far
    discount: Array | None = None  # f32[], over those steps; the paper has none

    @staticmethod
    def begin(start: Array, subgoal: Array, subpolicy: Array, timed: bool = False) -> "Attempt":
        discount = jnp.float32(1) if timed else None
        return Attempt(start, subgoal, subpolicy, start, jnp.int32(0), jnp.float32(0), discount)

    def after_step(self, seen: Array, reward: Array, gamma: float = 1.0) -> "Attempt":
        after = self._replace(seen=seen, duration=self.duration + 1)
        if self.discount is None:
            return after._replace(reward=self.reward + reward)
        discount = self.discount * gamma
        return after._replace(reward=self.reward + self.discount * reward, discount=discount)

    def landing(self, true_hlo: Array) -> Array:
        """Where it has left the agent. That is the goal HLO only if the episode is over.

        After a reward within an episode it is the HLO without noise, as at an episode's start.
        """
        return jnp.where(self.seen == GOAL_HLO, true_hlo, self.seen)

    @property
    def moved(self) -> Array:
        return self.seen != self.start

    @property
    def missed(self) -> Array:
        return self.seen != self.subgoal
