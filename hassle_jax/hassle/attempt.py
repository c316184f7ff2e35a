"""One subpolicy's attempt at one subgoal."""

from typing import NamedTuple

from jax import Array


class Attempt(NamedTuple):
    start: Array  # i32[], the HLO o_s
    subgoal: Array  # i32[], the HLO o_g
    subpolicy: Array  # i32[]
    seen: Array  # i32[], the HLO perceived last; o_r once it differs from `start`
    duration: Array  # i32[], steps so far
    reward: Array  # f32[], from the environment, so far

    @property
    def moved(self) -> Array:
        return self.seen != self.start

    @property
    def missed(self) -> Array:
        return self.seen != self.subgoal
