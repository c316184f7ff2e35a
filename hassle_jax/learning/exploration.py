"""Boltzmann exploration."""

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from envs_jax._xla.arrays import largest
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
