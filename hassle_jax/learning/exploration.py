"""Boltzmann exploration."""

from dataclasses import dataclass
from typing import Protocol, Self

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.special import entr
from jax.typing import ArrayLike

from envs_jax._xla.arrays import largest
from hassle_jax.common.agent import Mean, Metrics
from hassle_jax.learning.advantage import Level


def boltzmann(values: Array, temperature: ArrayLike, gumbel: Array) -> Array:
    """Draws i with probability proportional to exp(values[i] / temperature).

    `gumbel` holds one standard Gumbel variable per value, and the largest perturbed value has
    exactly that distribution. So the logarithms are taken in bulk, and a step needs no exponential.
    """
    _, choice = largest(values + temperature * gumbel)
    return choice


def temperature_at(level: Level, time: Array) -> Array:
    """The temperature falls geometrically from `heat` times its final value, then stays."""
    return level.temperature * level.heat ** jnp.maximum(1 - time / level.cooling_steps, 0)


def entropy(values: Array, temperature: ArrayLike) -> Array:
    """Of the Boltzmann distribution, in nats."""
    return entr(jax.nn.softmax((values - values.max()) / temperature)).sum()


class Exploration(Protocol):
    """Turns a subpolicy's values into an action."""

    def frozen(self, greedy: bool) -> "Exploration": ...

    def schedule(self, time: Array) -> Array:
        """f32[], the `temperature` for an attempt that begins at this step."""

    def choose(self, values: Array, temperature: Array, gumbel: Array) -> Array: ...

    def metrics(self, values: Array, temperature: Array) -> Metrics: ...


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Boltzmann:
    level: Level

    def frozen(self, greedy: bool) -> Self:
        return type(self)(self.level.frozen(greedy))

    def schedule(self, time: Array) -> Array:
        return temperature_at(self.level, time)

    def choose(self, values: Array, temperature: Array, gumbel: Array) -> Array:
        return boltzmann(values, temperature, gumbel)

    def metrics(self, values: Array, temperature: Array) -> Metrics:
        return {"entropy": Mean(entropy(values, temperature))}
