"""The office as the peer gets it. Unlike `peer`, this module cannot be imported without gymnax."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from envs_jax.gymnax import OfficeEnv
from envs_jax.interface import Observation
from envs_jax.office import Office


class Counted(NamedTuple):
    world: Any
    goals: Array


class Counting(OfficeEnv):
    """It adds the place to the inputs, and counts its goals across episodes."""

    def __init__(self, office: Office, place_scale: float) -> None:
        super().__init__(office)
        self.place_scale = place_scale

    def inputs(self, observation: Observation) -> Array:
        return jnp.concatenate([observation.features, self.place_scale * observation.place])

    def reset(self, key: Array, params: Any) -> tuple[Array, Counted]:
        inputs, world = super().reset(key, params)
        return inputs, Counted(world, jnp.int32(0))

    def step(self, key: Array, state: Counted, action: Array, params: Any) -> tuple[Any, ...]:
        inputs, world, reward, done, info = super().step(key, state.world, action, params)
        return inputs, Counted(world, state.goals + info["goal"]), reward, done, info
