"""A distance between places that counts steps, learned from the agent's first moves.

It is the Mahalanobis distance under the covariance of ordinary moves. No such move leads from one
room's readings to another's, so two rooms come out far apart even if their readings are close.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

WARM_UP = 2000  # steps; the metric is then fixed, so that the HLOs keep their meaning
RIDGE = 0.1  # added to the sum of squared moves; a unit in an unused direction is about 70 steps


class Metric(NamedTuple):
    root: Array  # f32[place_size, place_size]; root.T @ root inverts that sum
    moves: Array  # f32[], the ordinary moves so far, plus 1
    steps: Array  # i32[], up to WARM_UP

    @staticmethod
    def init(place_size: int) -> "Metric":
        root = jnp.eye(place_size, dtype=jnp.float32) / RIDGE**0.5
        return Metric(root, jnp.float32(1), jnp.int32(0))

    @property
    def ready(self) -> Array:
        return self.steps >= WARM_UP

    def embed(self, place: Array) -> Array:
        """Coordinates in which the Euclidean distance is this metric."""
        return jnp.sqrt(self.moves) * (self.root * place).sum(axis=1)

    def learn(self, move: Array) -> "Metric":
        """`move` is one step's change of the rounded place."""
        learned: Metric = lax.cond(self.ready, lambda: self, lambda: self._absorb(move))
        return learned

    def _absorb(self, move: Array) -> "Metric":
        ordinary = jnp.abs(move).max() == 1  # more is a jump, as through a door
        # Potter's rank-one update of the square root of an inverse.
        z = (self.root * jnp.where(ordinary, move, 0)).sum(axis=1)
        a = 1 + jnp.square(z).sum()
        root = self.root - jnp.outer(z, (z[:, None] * self.root).sum(axis=0)) / (a + jnp.sqrt(a))
        return Metric(root, self.moves + ordinary, self.steps + 1)
