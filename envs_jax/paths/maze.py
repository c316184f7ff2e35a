"""Dietterich and Wang's maze: no walls, but clouds of penalties to thread from west to east."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from envs_jax.paths.interface import Options

SIDE, PENALTIES, PENALTY = 100, 3_000, -5
CLOUDS = (80, 20), (80, 60), (40, 20), (40, 80), (20, 50)  # column and row
UNIFORM = 0.2  # the share of the penalties that are in no cloud
TURNS = np.array([0, 1, -1], np.int32)  # east, north-east, south-east


class Cell(NamedTuple):
    column: Array
    row: Array


class Maze(NamedTuple):
    """A start's number is its row in column 0. No move leads off the edge."""

    rewards: Array  # f32[columns, rows], for entering a cell

    @staticmethod
    def generate(seed: int, variance: float = 10) -> "Maze":
        """`variance` is that of each cloud, along either axis."""
        rng, rewards = np.random.default_rng(seed), np.zeros((SIDE, SIDE), np.float32)
        cells = rng.normal(rng.choice(CLOUDS, PENALTIES), variance**0.5).round().astype(int)
        anywhere = (rng.random(PENALTIES) < UNIFORM) | ((cells < 0) | (cells >= SIDE)).any(axis=1)
        cells[anywhere] = rng.integers(SIDE, size=(anywhere.sum(), 2))
        np.add.at(rewards, tuple(cells.T), PENALTY)
        rewards[-1] += 15 - np.abs(np.arange(SIDE) % 40 - 20)
        return Maze._make([rewards])

    @property
    def horizon(self) -> int:
        return len(self.rewards) - 1

    @property
    def starts(self) -> int:
        return self.rewards.shape[1]

    def start(self, number: Array) -> Cell:
        return Cell(jnp.int32(0), number)

    def options(self, state: Cell) -> Options:
        column, row = jnp.broadcast_arrays(state.column + 1, state.row + TURNS)
        allowed = (column <= self.horizon) & (row >= 0) & (row < self.rewards.shape[1])
        reward = jnp.asarray(self.rewards).at[column, row].get(mode="clip")
        return Options(
            jnp.float32(jnp.stack([column, row])), reward, column >= self.horizon, allowed
        )

    def step(self, state: Cell, action: Array) -> Cell:
        return Cell(state.column + 1, state.row + jnp.asarray(TURNS)[action])

    def payoff(self, state: Cell) -> Array:
        return jnp.float32(0)

    def optimum(self) -> np.ndarray:
        """f64[rows], the best return from each start."""
        return self._backwards(np.nanmax)

    def random_return(self) -> np.ndarray:
        """f64[rows], the mean return of uniformly random moves."""
        return self._backwards(np.nanmean)

    def _backwards(self, choose: Callable[..., np.ndarray]) -> np.ndarray:
        values = np.zeros(self.rewards.shape[1])
        for rewards in np.asarray(self.rewards)[:0:-1]:
            entering = np.pad(rewards + values, 1, constant_values=np.nan)
            values = choose([entering[:-2], entering[1:-1], entering[2:]], axis=0)
        return values
