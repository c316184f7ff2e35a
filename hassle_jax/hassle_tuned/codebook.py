"""ARAVQ's codebook for many HLOs."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from envs_jax._xla.arrays import ALL, write
from hassle_jax.learning.aravq import Codebook


class WideCodebook(NamedTuple):
    """A `Codebook` with a model in each column, which is several times faster to search."""

    models: Array  # f32[place_size, hlos - 1]
    size: Array

    @staticmethod
    def init(hlos: int, place_size: int) -> "WideCodebook":
        models, size = Codebook.init(hlos, place_size)
        return WideCodebook(models.T, size)

    @property
    def room(self) -> int:
        return self.models.shape[1]

    def nearest(self, place: Array) -> tuple[Array, Array]:
        # LLVM vectorises only plain integer minima, so the index goes into a distance's last bits.
        # Both minima share one reduction, because XLA turns a single one into a slow tree.
        errors = sum(jnp.square(self.models[k] - place[k]) for k in range(len(place)))
        bits, mask = lax.bitcast_convert_type(errors, jnp.int32), 2 ** self.room.bit_length() - 1
        both, top = (
            (bits, bits & ~mask | jnp.arange(self.room, dtype=jnp.int32)),
            jnp.int32(2**31 - 1),
        )
        error, i = lax.reduce(both, (top, top), lambda a, b: tuple(map(lax.min, a, b)), (0,))
        return lax.bitcast_convert_type(error, jnp.float32), i & mask

    def with_model(self, i: Array, place: Array, where: Array) -> "WideCodebook":
        return WideCodebook(write(self.models, ALL, i, value=place, where=where), self.size + where)
