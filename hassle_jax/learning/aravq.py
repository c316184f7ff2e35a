"""High-level observations (HLOs) by Adaptive Resource Allocation Vector Quantization (2.4)."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from envs_jax._xla.arrays import ALL, smallest, write

GOAL_HLO = 0
FAR = 1e18  # where unallocated models wait: never the nearest, and always beyond delta


class Codebook(NamedTuple):
    models: Array  # f32[hlos - 1, place_size]; row i stands for HLO i + 1
    size: Array  # i32[], HLOs allocated so far, the goal included

    @staticmethod
    def init(hlos: int, place_size: int) -> "Codebook":
        return Codebook(jnp.full((hlos - 1, place_size), FAR, jnp.float32), size=jnp.int32(1))

    @property
    def room(self) -> int:
        return len(self.models)

    def nearest(self, place: Array) -> tuple[Array, Array]:
        """The least squared distance, and whose it is."""
        return smallest(jnp.square(self.models - place).sum(axis=1))

    def with_model(self, i: Array, place: Array, where: Array) -> "Codebook":
        return Codebook(write(self.models, i, value=place, where=where), self.size + where)


class WideCodebook(NamedTuple):
    """The same with a model in each column, which is several times faster to search among many."""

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
        # Two are taken at once, or XLA would turn the reduction into a slow tree.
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


Book = Codebook | WideCodebook


def classify(book: Book, place: Array, delta: ArrayLike, at_goal: ArrayLike) -> tuple[Book, Array]:
    """The nearest model's HLO. If that is beyond `delta` and there is room, a model is added."""
    error, nearest = book.nearest(place)
    novel = (error > jnp.square(delta)) & (book.size <= book.room) & jnp.logical_not(at_goal)
    found = jnp.where(novel, book.size, nearest + 1)
    book = book.with_model(jnp.minimum(book.size, book.room) - 1, place, novel)
    return book, jnp.where(at_goal, GOAL_HLO, found)
