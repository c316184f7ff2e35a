"""Bakker's (2002) T-maze: a cue at the start says which way to turn at the far end."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from envs_jax._xla.arrays import read
from envs_jax.interface import Observation, Outcome, Spec
from envs_jax.noise import NO_NOISE, Sampler, below

NORTH, EAST, SOUTH, WEST = range(4)
# Observations: the start with the cue "north", the start with "south", the corridor, the junction.
VIEWS = np.array([[0, 1, 1], [1, 1, 0], [1, 0, 1], [0, 1, 0]], np.float32)
PRIZE, PENALTY = 4.0, -0.1


class TMazeState(NamedTuple):
    position: Array  # i32[], 0 at the start and `length` at the junction
    cue: Array  # i32[], 0 for north and 1 for south
    steps: Array  # i32[]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class TMaze:
    """Either turn ends the episode. The wrong one, and any move into a wall, earn the penalty."""

    length: int
    timeout: int = 10_000

    @property
    def spec(self) -> Spec:
        return Spec(actions=4, feature_groups={"view": 3}, place_size=3)

    @property
    def reset_noise(self) -> Sampler:
        return Sampler(1, lambda words: below(words[0], 2))

    @property
    def step_noise(self) -> Sampler:
        return NO_NOISE

    def reset(self, noise: Array) -> tuple[TMazeState, Observation]:
        state = TMazeState(jnp.int32(0), cue=noise, steps=jnp.int32(0))
        return state, self._sense(state)

    def step(self, state: TMazeState, action: Array, noise: None) -> tuple[TMazeState, Outcome]:
        turned = (state.position == self.length) & ((action == NORTH) | (action == SOUTH))
        won = turned & ((action == SOUTH) == (state.cue == 1))
        position = jnp.clip(state.position + (action == EAST) - (action == WEST), 0, self.length)
        reward = jnp.where(
            won, jnp.float32(PRIZE), jnp.float32(PENALTY) * (position == state.position)
        )
        state = TMazeState(position, state.cue, state.steps + 1)
        truncated = (state.steps >= self.timeout) & ~turned
        return state, Outcome(self._sense(state), reward, turned, truncated, goal=turned)

    def _sense(self, state: TMazeState) -> Observation:
        view = read(
            VIEWS, jnp.where(state.position == 0, state.cue, 2 + (state.position == self.length))
        )
        return Observation(view, view, jnp.int32(0))
