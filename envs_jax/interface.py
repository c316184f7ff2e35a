"""The interface between environments and agents."""

from typing import Any, NamedTuple, Protocol

import numpy as np
from jax import Array

from envs_jax.noise import Sampler


class Spec(NamedTuple):
    """The sizes of an environment's actions and observations."""

    actions: int
    feature_groups: dict[str, int]  # name and length of each slice of `Observation.features`
    place_size: int
    labels: int = 0  # the highest `Observation.label`
    tilings: int = 0  # the length of `Observation.tiles`
    places: int = 0  # roughly how many distinct places there are; used only to size tables
    discrete: bool = False  # whether `Observation.place` holds integers without noise
    states: int = 0  # the number of states if `tiles[0]` is the state's index, or else 0
    inverse_distances: int = 0  # how many leading features are 1/distance

    def blank(self) -> "Observation":
        """An observation of zeros."""
        sizes = sum(self.feature_groups.values()), self.place_size
        tiles = np.zeros(self.tilings, np.int32) if self.tilings else None
        return Observation._make([*(np.zeros(n, np.float32) for n in sizes), np.int32(0), tiles])


class Observation(NamedTuple):
    """One observation, in the forms that different parts of an agent need."""

    features: Array  # f32[features], the input to value functions
    place: Array  # f32[place_size], the input to state abstraction; a step changes it by about 1
    label: Array  # i32[], a region given by the world's designer, from 1; 0 if there is none
    tiles: Array | None = None  # i32[tilings], a tile coding: the active tile of each tiling


class Outcome(NamedTuple):
    """What one action led to."""

    observation: Observation  # the true next observation, also at the end of an episode
    reward: Array  # f32[]
    terminated: Array  # bool[], the task is over
    truncated: Array  # bool[], the episode timed out before that
    goal: Array  # bool[], a goal was reached; for learning curves only, so agents do not read it


class Environment(Protocol):
    """A single environment, as pure functions. It is a pytree, so its settings can be traced."""

    @property
    def spec(self) -> Spec: ...

    @property
    def reset_noise(self) -> Sampler: ...

    @property
    def step_noise(self) -> Sampler: ...

    def reset(self, noise: Any) -> tuple[Any, Observation]:
        """Starts an episode, given a draw from `reset_noise`."""

    def step(self, state: Any, action: Array, noise: Any) -> tuple[Any, Outcome]:
        """Takes one action, given a draw from `step_noise`. It never resets."""
