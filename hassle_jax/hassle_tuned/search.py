"""What the agent does when it knows no way: a random walk that tends to keep going."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from pydantic import Field

from envs_jax._config.settings import NonNegative, Settings
from hassle_jax.learning.exploration import boltzmann
from hassle_jax.learning.layers import one_hot

NO_ACTION = -1


class SearchSettings(Settings):
    momentum: NonNegative = Field(
        2.8, description="log odds of repeating an action that changed the place, against another"
    )


class Walk(NamedTuple):
    on: Array  # bool[], whether this attempt is a search
    action: Array  # i32[], the last one if it changed the place, or else NO_ACTION

    @staticmethod
    def init() -> "Walk":
        return Walk(jnp.bool(False), jnp.int32(NO_ACTION))

    def act(self, s: SearchSettings, gumbel: Array) -> Array:
        return boltzmann(one_hot(self.action, len(gumbel), s.momentum), 1, gumbel)

    def after_step(self, action: Array, moved: Array) -> "Walk":
        return Walk(self.on, jnp.where(moved, action, NO_ACTION))
