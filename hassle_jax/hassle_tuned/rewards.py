"""Measures each reward against the usual one, so that neither scale nor offset matters."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

HORIZON = 1000  # steps that the statistics reach back
MARGIN = 1.5  # a surplus stands out above this many times the mean
PAPER_REWARD = 4


class RewardScale(NamedTuple):
    common: Array  # f32[], the reward that leads a majority vote (Boyer and Moore)
    lead: Array  # f32[], its lead in that vote
    steps: Array  # f32[]
    gain: Array  # f32[], the mean of the surpluses, with those below 0 taken as 0
    largest: Array  # f32[], the largest absolute surplus so far

    @staticmethod
    def init() -> "RewardScale":
        zero = jnp.float32(0)
        return RewardScale(zero, zero, zero, zero, jnp.float32(1e-30))

    def read(self, reward: Array, terminated: Array, gamma: float) -> tuple["RewardScale", Array]:
        """Also returns the surplus: the reward beyond the one that most steps bring, if any does.

        A terminal step is charged for all later usual rewards, so the best policy stays the same.
        """
        common = jnp.where(self.lead == 0, reward, self.common)
        lead = jnp.minimum(self.lead + jnp.where(reward == common, 1, -1), HORIZON)
        steps = jnp.minimum(self.steps + 1, HORIZON)
        usual = jnp.where(2 * lead > steps, common, 0)
        surplus = reward - usual * jnp.where(terminated, 1 / jnp.maximum(1 - gamma, 1 / HORIZON), 1)
        gain = self.gain + (jnp.maximum(surplus, 0) - self.gain) / steps
        return RewardScale(
            common, lead, steps, gain, jnp.maximum(self.largest, jnp.abs(surplus))
        ), surplus

    def stands_out(self, surplus: Array) -> Array:
        """Such a step is perceived as the goal HLO, whether or not an episode ends."""
        return surplus > MARGIN * self.gain

    def rescaled(self, surplus: Array) -> Array:
        return PAPER_REWARD * (surplus / self.largest)

    def penalty(self, surplus: Array) -> Array:
        """From 0 to 1. The largest penalty so far costs a subpolicy as much as a miss."""
        return jnp.maximum(-surplus, 0) / self.largest
