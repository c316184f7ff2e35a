"""The pieces that the networks are made of."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike


def apply(weights: Array, inputs: Array) -> Array:
    """A matrix times a vector, never in TF32. Columns beyond the vector's length do not count."""
    # Inside a compiled loop, only the older XLA turns a product into vector code.
    if jax.__version_info__ < (0, 12):
        return jnp.dot(weights, widen(inputs, weights.shape[1]), precision="highest")
    return (weights[:, : len(inputs)] * inputs).sum(axis=1)


def widen(values: Array, width: int) -> Array:
    """Pads the last axis with zeros."""
    return jnp.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, width - values.shape[-1])])


def with_bias(*parts: Array) -> Array:
    """Joins vectors, and adds an input that is always 1."""
    return jnp.concatenate([*parts, jnp.ones(1, jnp.float32)])


def random_weights(key: Array, spread: ArrayLike, *shape: int) -> Array:
    """First weights, uniform within `spread` of zero."""
    return jax.random.uniform(key, shape, jnp.float32, -1, 1) * spread


def one_hot(index: Array, size: int, value: ArrayLike = 1.0) -> Array:
    return jnp.where(jnp.arange(size) == index, jnp.float32(value), 0)
