"""A fitted network as plain arrays, so that using one does not wait for flax to load."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from envs_jax.paths.interface import Options
from hassle_jax.batch.interface import backups


class Perceptron(NamedTuple):
    """One hidden layer of rectifiers."""

    weights: Array  # f32[hidden, features]
    biases: Array  # f32[hidden]
    outputs: Array  # f32[hidden]
    level: Array  # f32[]

    def values(self, features: Array) -> Array:
        rows = list(features)

        # A unit at a time is three times as fast as a matrix product within a compiled loop.
        def add(total: Array, unit: tuple[Array, ...]) -> tuple[Array, None]:
            weights, bias, output = unit
            activation = bias + sum(w * x for w, x in zip(weights, rows, strict=True))
            return total + output * jnp.maximum(activation, 0), None

        return lax.scan(add, jnp.full_like(rows[0], self.level), self[:3])[0]

    def scores(self, options: Options) -> Array:
        return backups(options, self.values(options.features))
