"""One subpolicy's attempt at one subgoal."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array


class Attempt(NamedTuple):
    start: Array  # i32[], the HLO o_s
    subgoal: Array  # i32[], the HLO o_g
    subpolicy: Array  # i32[]
    seen: Array  # i32[], the HLO perceived last; o_r once it differs from `start`
    duration: Array  # i32[], steps so far
    reward: Array  # f32[], from the environment, so far

    @staticmethod
    def begin(start: Array, subgoal: Array, subpolicy: Array) -> "Attempt":
        return Attempt(start, subgoal, subpolicy, start, jnp.int32(0), jnp.float32(0))

    def after_step(self, seen: Array, reward: Array) -> "Attempt":
        return self._replace(seen=seen, duration=self.duration + 1, reward=self.reward + reward)

    @property
    def moved(self) -> Array:
        return self.seen != self.start

    @property
    def missed(self) -> Array:
        return self.seen != self.subgoal
