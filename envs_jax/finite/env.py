"""An `Mdp` as an `Environment`."""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from envs_jax._xla.arrays import read
from envs_jax.finite.mdp import Mdp
from envs_jax.finite.variables import count, strides
from envs_jax.interface import Observation, Outcome, Spec
from envs_jax.noise import Sampler, uniform


class FiniteState(NamedTuple):
    number: Array  # i32[], the state's index, hidden variables included
    steps: Array  # i32[], taken in this episode


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Finite:
    """Samples from an `Mdp`'s tables.

    An observation has the visible variables as its `place`, their one-hot codes as its `features`,
    and the index of their combination as its only tile.
    """

    starts: Array | np.ndarray  # i32[starts]
    start_edges: Array | np.ndarray  # f32[starts], the total probability of the earlier starts
    edges: Array | np.ndarray  # f32[states, actions, outcomes], the same for outcomes
    after: Array | np.ndarray  # i32[states, actions, outcomes], 2 * next state + terminated
    reward: Array | np.ndarray  # f32[states, actions, outcomes]
    timeout: int
    visible: tuple[tuple[str, int], ...] = field(metadata={"static": True})

    @classmethod
    def build(cls, mdp: Mdp, timeout: int = 2**31 - 1) -> Self:
        (starts,) = np.nonzero(mdp.start)
        tables = _edges(mdp.chance), 2 * mdp.after + mdp.terminal, mdp.reward.astype(np.float32)
        first = starts.astype(np.int32), _edges(mdp.start[starts])
        return cls(*first, *tables, timeout, tuple(mdp.visible.items()))

    @property
    def spec(self) -> Spec:
        states, sizes = count(dict(self.visible)), dict(self.visible)
        spec = Spec(self.after.shape[1], sizes, len(sizes), tilings=1, places=states)
        return spec._replace(discrete=True, states=states)

    @property
    def reset_noise(self) -> Sampler:
        return Sampler(1, lambda words: uniform(words[0]))

    @property
    def step_noise(self) -> Sampler:
        return self.reset_noise

    def reset(self, noise: Array) -> tuple[FiniteState, Observation]:
        number = read(self.starts, jnp.searchsorted(self.start_edges, noise, side="right") - 1)
        return FiniteState(number, jnp.int32(0)), self.sense(number)

    def step(self, state: FiniteState, action: Array, noise: Array) -> tuple[FiniteState, Outcome]:
        outcome = (read(self.edges, state.number, action) <= noise).sum(dtype=jnp.int32) - 1
        after, reward = (read(x, state.number, action, outcome) for x in (self.after, self.reward))
        state, ended = FiniteState(after >> 1, state.steps + 1), after & 1 == 1
        truncated = (state.steps >= self.timeout) & ~ended
        return state, Outcome(self.sense(state.number), reward, ended, truncated, goal=ended)

    def sense(self, number: Array) -> Observation:
        """The observation in the state of that number."""
        sizes, number = dict(self.visible), jnp.uint32(number) % self.spec.states
        # Decode each variable separately, because dividing by a constant is cheap.
        values = [number // int(x) % n for x, n in zip(strides(sizes), sizes.values(), strict=True)]
        codes = [
            jnp.arange(n, dtype=jnp.uint32) == x
            for x, n in zip(values, sizes.values(), strict=True)
        ]
        features, place = (
            x.astype(jnp.float32) for x in (jnp.concatenate(codes), jnp.stack(values))
        )
        return Observation(features, place, jnp.int32(0), number.astype(jnp.int32)[None])


def _edges(probabilities: np.ndarray) -> np.ndarray:
    """Where each outcome's share of [0, 1) begins. Impossible ones get 2, which no draw reaches."""
    starts = probabilities.cumsum(axis=-1) - probabilities
    return np.where(probabilities > 0, starts, 2).astype(np.float32)
