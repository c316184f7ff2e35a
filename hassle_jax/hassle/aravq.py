"""High-level observations (HLOs) by Adaptive Resource Allocation Vector Quantization (2.4)."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from envs_jax.arrays import smallest, write

GOAL_HLO = 0
FAR = 1e18  # where unallocated models wait: never the nearest, and always beyond delta


class Codebook(NamedTuple):
    models: Array  # f32[hlos - 1, place_size]; row i stands for HLO i + 1
    size: Array  # i32[], HLOs allocated so far, the goal included


def init(hlos: int, place_size: int) -> Codebook:
    return Codebook(jnp.full((hlos - 1, place_size), FAR, jnp.float32), size=jnp.int32(1))


def classify(
    book: Codebook, place: Array, delta: float, at_goal: ArrayLike
) -> tuple[Codebook, Array]:
    """The nearest model's HLO. If that is beyond `delta` and there is room, a model is added."""
    error, nearest = smallest(jnp.square(book.models - place).sum(axis=1))
    novel = (error > delta * delta) & (book.size <= len(book.models)) & jnp.logical_not(at_goal)
    models = write(
        book.models, jnp.minimum(book.size, len(book.models)) - 1, value=place, where=novel
    )
    found = jnp.where(novel, book.size, nearest + 1)
    return Codebook(models, book.size + novel), jnp.where(at_goal, GOAL_HLO, found)
