"""A fitted tree with hyperplane splits and linear leaves."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from envs_jax.paths.interface import Options
from hassle_jax.batch.interface import backups


class ObliqueTree(NamedTuple):
    """Split i moves to leaf i + 1 those states of an earlier leaf that lie above its plane."""

    parents: Array  # i32[splits], that leaf
    planes: Array  # f32[splits, features + 1], the constant is last
    leaves: Array  # f32[splits + 1, features + 1]

    def values(self, features: Array) -> Array:
        rows = list(features)

        def linear(w: Array) -> Array:
            return w[-1] + sum(a * x for a, x in zip(w[:-1], rows, strict=True))

        def split(carry: tuple[Array, Array], x: tuple[Array, ...]) -> tuple[tuple, None]:
            (leaf, value), (new, parent, plane, weights) = carry, x
            moves = (leaf == parent) & (linear(plane) > 0)
            return (jnp.where(moves, new, leaf), jnp.where(moves, linear(weights), value)), None

        root = jnp.zeros(len(rows[0]), jnp.int32), linear(self.leaves[0])
        news = jnp.arange(1, len(self.leaves), dtype=jnp.int32)
        return lax.scan(split, root, (news, self.parents, self.planes, self.leaves[1:]))[0][1]

    def scores(self, options: Options) -> Array:
        return backups(options, self.values(options.features))
