"""High-level observations (HLOs) by Adaptive Resource Allocation Vector Quantization (2.4)."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from envs_jax._xla.arrays import smallest, write
from envs_jax.interface import Observation

GOAL_HLO = 0
MAX_DELTA = 1e15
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


def classify(book: Any, place: Array, delta: ArrayLike, at_goal: ArrayLike) -> tuple[Any, Array]:
    """The nearest model's HLO. If that is beyond `delta` and there is room, a model is added."""
    error, nearest = book.nearest(place)
    novel = (error > jnp.square(delta)) & (book.size <= book.room) & jnp.logical_not(at_goal)
    found = jnp.where(novel, book.size, nearest + 1)
    book = book.with_model(jnp.minimum(book.size, book.room) - 1, place, novel)
    return book, jnp.where(at_goal, GOAL_HLO, found)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Aravq:
    """An `Abstraction`."""

    delta: float
    shape: tuple[int, int] = field(metadata={"static": True})  # HLOs, and the size of a place

    def frozen(self) -> Self:
        return replace(self, delta=MAX_DELTA)

    def init(self) -> Codebook:
        return Codebook.init(*self.shape)

    def classify(
        self, book: Codebook, observation: Observation, at_goal: ArrayLike
    ) -> tuple[Codebook, Array]:
        return classify(book, observation.place, jnp.float32(self.delta), at_goal)
