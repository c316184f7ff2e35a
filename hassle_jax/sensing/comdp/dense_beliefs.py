"""Many beliefs at once, as a matrix. It suits small models, vague beliefs and accelerators."""

from functools import reduce
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from envs_jax.sensing.comdp import Comdp
from hassle_jax.sensing.comdp.padded import Padded
from hassle_jax.sensing.comdp.policy import NEGLIGIBLE, by_state

MAX_CELLS = 3 * 10**7  # of the table `joint`
MAX_SPARSE_ACTIONS = 32
DENSE_GAIN = 8  # entries of a dense product for the time of a sparse one


class DenseBeliefs(NamedTuple):
    """Its carry is f32[states, batch]."""

    moves: list[Padded | Array]  # by action, [next states, states]
    joint: Array  # f32[second actions, actions, signals, states], sum_s' T O Q(s',a')
    seen: Array  # f32[next states, actions * signals]
    sensors: Array  # f32[sensors, signals], 1 where the signal is the sensor's
    by_state: Array  # transposed
    start: Array  # f32[states, batch]

    @staticmethod
    def build(model: Comdp, q: np.ndarray, batch_size: int) -> "DenseBeliefs":
        (probs, sensor), (n, a), table = model.signals, model.reward.shape, by_state(model, q)
        moves = model.by_action(model.transition.astype(np.float32))
        seen = probs.astype(np.float32).toarray().reshape(n, a, -1)
        joint = [
            x @ (table[:, a:-1, None] * seen[:, i, None]).reshape(n, -1)
            for i, x in enumerate(moves)
        ]
        return DenseBeliefs._make(
            [
                [x.T.toarray() if _dense(model) else Padded.of(x.T.tocsr()) for x in moves],
                np.reshape(joint, (a, n, a, -1)).transpose(2, 0, 3, 1),
                seen.reshape(n, -1),
                np.float32(np.arange(len(model.sensors))[:, None] == sensor),
                table.T,
                np.repeat(model.start.astype(np.float32)[:, None], batch_size, axis=1),
            ]
        )

    @staticmethod
    def effort_for(model: Comdp) -> float:
        """Infinite if the tables or the program would be too large."""
        (n, a), signals = model.reward.shape, len(model.signals.sensor)
        if n * a * a * signals > MAX_CELLS or (a > MAX_SPARSE_ACTIONS and not _dense(model)):
            return np.inf
        moves = min(model.transition.nnz, a * n * n / DENSE_GAIN)
        return moves / 8 + n * (1 + a * (a + 1) * signals / 30)

    @property
    def batch_size(self) -> int:
        return self.start.shape[1]

    def begin(self) -> Array:
        return self.start

    def predict(self, carry: Array) -> tuple[Array, Array]:
        return carry, self.by_state @ carry

    def next_values(self, carry: Array) -> tuple[Array, Array]:
        best = (self.joint @ carry).max(axis=0)
        return carry, jnp.einsum("mo,aol->mal", self.sensors, best)

    def update(self, carry: Array, action: Array, signal: Array) -> Array:
        column = action * self.sensors.shape[1] + signal
        probs = self.seen @ jax.nn.one_hot(column, self.seen.shape[1], dtype=carry.dtype, axis=0)
        ahead = (jnp.where(action == a, moves @ carry, 0) for a, moves in enumerate(self.moves))
        mass = probs * reduce(jnp.add, ahead)
        mass = jnp.where(mass > NEGLIGIBLE, mass, 0)
        return mass / jnp.maximum(jnp.ones(len(mass), mass.dtype) @ mass, NEGLIGIBLE)

    def mean(self, carry: Array, values: Array) -> Array:
        return values @ carry

    def effort(self, carry: Array) -> float:
        return 0.0


def _dense(model: Comdp) -> bool:
    return DENSE_GAIN * model.transition.nnz > model.reward.size * len(model.states)
