"""The hidden side of a COMDP: pure functions for one episode, with uniform noise passed in."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from scipy import sparse

from envs_jax.sensing.comdp import Comdp


class RowSampler(NamedTuple):
    """Draws a column from a row of a sparse matrix of probabilities, by bisection."""

    starts: Array  # i32[rows + 1]
    columns: Array  # i32[entries]
    below: Array  # f32[entries], the sum of the probabilities before it in its row
    depth: Array  # i32[]

    @staticmethod
    def of(matrix: sparse.csr_array) -> "RowSampler":
        counts, before = np.diff(matrix.indptr), matrix.data.cumsum() - matrix.data
        below = before - np.repeat(before[matrix.indptr[:-1]], counts)
        depth = np.int32(int(counts.max() - 1).bit_length())
        indices = (x.astype(np.int32) for x in (matrix.indptr, matrix.indices))
        return RowSampler._make([*indices, below.astype(np.float32), depth])

    def sample(self, row: Array, u: Array) -> Array:
        def halve(i: Array, at: Array) -> Array:
            further = jnp.minimum(at + (1 << (self.depth - 1 - i)), self.starts[row + 1] - 1)
            return jnp.where(self.below[further] <= u, further, at)

        return self.columns[lax.fori_loop(jnp.int32(0), self.depth, halve, self.starts[row])]


class Simulator(NamedTuple):
    start: RowSampler
    moves: RowSampler  # by state and action
    signals: RowSampler  # by sensor, next state and action
    actions: Array  # i32[]

    @staticmethod
    def of(model: Comdp) -> "Simulator":
        probs, sensor = model.signals
        blocks = [probs.multiply(sensor == m) for m in range(len(model.sensors))]
        signals = sparse.vstack(blocks, format="csr")
        signals.eliminate_zeros()
        dice = map(RowSampler.of, (sparse.csr_array(model.start[None]), model.transition, signals))
        return Simulator._make([*dice, np.int32(len(model.actions))])

    def reset(self, u: Array) -> Array:
        return self.start.sample(jnp.int32(0), u[0])

    def step(self, state: Array, action: Array, sensor: Array, u: Array) -> tuple[Array, Array]:
        """The next state, and a number in `Comdp.signals`. `u` is f32[2]."""
        after = self.moves.sample(state * self.actions + action, u[0])
        row = sensor * (len(self.moves.starts) - 1) + after * self.actions + action
        return after, self.signals.sample(row, u[1])
