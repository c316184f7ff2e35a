"""Sparse vectors inside a compiled loop. The work follows the entries that are in use."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from scipy import sparse

from envs_jax._xla.arrays import read, read_now, write

Carry = TypeVar("Carry")
ABSENT = -1


class Rows(NamedTuple):
    """A sparse matrix whose entries hold one weight per action."""

    starts: Array  # i32[rows + 1]
    columns: Array  # i32[entries]
    weights: Array  # f32[entries, actions]

    @staticmethod
    def merged(matrix: sparse.csr_array, actions: int) -> "Rows":
        """From a matrix with a row for each state and action."""
        table, (height, width) = matrix.tocoo(), matrix.shape
        state, action = np.divmod(table.row.astype(np.int64), actions)
        keys, entry = np.unique(state * width + table.col, return_inverse=True)
        weights = np.zeros((len(keys), actions), np.float32)
        weights[entry, action] = table.data
        starts = np.searchsorted(keys, np.arange(height // actions + 1) * width)
        return Rows._make([starts.astype(np.int32), (keys % width).astype(np.int32), weights])

    def fold(self, row: Array, add: Callable[[Carry, Array, Array], Carry], carry: Carry) -> Carry:
        """Calls `add(carry, column, weights)` for each entry of a row."""
        return lax.fori_loop(
            read(self.starts, row),
            read(self.starts, row + 1),
            lambda i, x: add(x, read(self.columns, i), read(self.weights, i)),
            carry,
        )


class SparseVector(NamedTuple):
    """Values by key. Only the first `used` slots are in use, and the rest hold anything."""

    used: Array  # i32[]
    keys: Array  # i32[size + 1]
    values: Array  # f32[size + 1, ...]
    slots: Array  # i32[size, 2], by key; only `plus` keeps them. `read_now` needs the second column

    @staticmethod
    def empty(size: int, *shape: int) -> "SparseVector":
        keys, values = jnp.zeros(size + 1, jnp.int32), jnp.zeros((size + 1, *shape), jnp.float32)
        return SparseVector(jnp.int32(0), keys, values, jnp.full((size, 2), ABSENT, jnp.int32))

    @staticmethod
    def of(vector: np.ndarray) -> "SparseVector":
        """It can only be appended to."""
        keys = np.append(np.argsort(vector == 0, kind="stable"), 0).astype(np.int32)
        return SparseVector._make(
            [np.int32(np.count_nonzero(vector)), keys, np.float32(vector[keys]), None]
        )

    def fold(self, add: Callable[[Carry, Array, Array], Carry], carry: Carry) -> Carry:
        """Calls `add(carry, key, value)` for each slot in use."""
        return lax.fori_loop(
            0, self.used, lambda i, x: add(x, read(self.keys, i), read(self.values, i)), carry
        )

    def plus(self, rows: Rows, row: Array, term: Callable[[Array], Array]) -> "SparseVector":
        """Adds `term(weights)` under the column of each entry of a row."""

        def insert(vector: SparseVector, key: Array, weights: Array) -> SparseVector:
            old = read_now(vector.slots, key, jnp.int32(0))
            slot, new = jnp.where(old == ABSENT, vector.used, old), old == ABSENT
            value = term(weights) + jnp.where(new, 0, read(vector.values, slot))
            keys = write(vector.keys, slot, value=key)
            values = write(vector.values, slot, value=value)
            return SparseVector(
                vector.used + new, keys, values, write(vector.slots, key, 0, value=slot)
            )

        return rows.fold(row, insert, self)

    def append(self, key: Array, value: Array, keep: Array) -> "SparseVector":
        """For a key that is known to be new."""
        keys = write(self.keys, self.used, value=key)
        values = write(self.values, self.used, value=value)
        return SparseVector(self.used + keep, keys, values, self.slots)

    def cleared(self) -> "SparseVector":
        slots = self.fold(lambda x, key, _: write(x, key, 0, value=jnp.int32(ABSENT)), self.slots)
        return self._replace(used=jnp.int32(0), slots=slots)
