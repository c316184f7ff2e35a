"""A sparse matrix as a few gathers, which XLA runs several times faster than a scatter."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.ops import segment_sum
from scipy import sparse

WIDEST = 16
SCATTER_COST = 6  # of an entry, in padded entries


class Padded(NamedTuple):
    """Rows are padded to one width. What is left of longer rows stands in a list."""

    columns: Array  # i32[width, rows]
    weights: Array  # [width, rows, ...]
    more_rows: Array  # i32[more]
    more_columns: Array  # i32[more]
    more_weights: Array  # [more, ...]

    @staticmethod
    def of(matrix: sparse.csr_array) -> "Padded":
        counts, table = np.diff(matrix.indptr), matrix.tocoo()
        width = min(
            range(1, WIDEST + 1),
            key=lambda w: w * len(counts) + SCATTER_COST * np.maximum(counts - w, 0).sum(),
        )
        row, column = table.row.astype(np.int32), table.col.astype(np.int32)
        place = np.arange(matrix.nnz) - matrix.indptr[row]
        fits = place < width
        columns, weights = (np.zeros((width, len(counts)), x.dtype) for x in (column, table.data))
        columns[place[fits], row[fits]] = column[fits]
        weights[place[fits], row[fits]] = table.data[fits]
        return Padded._make([columns, weights, row[~fits], column[~fits], table.data[~fits]])

    def __matmul__(self, x: Array) -> Array:
        return self.apply(x, lambda weights, x: jnp.expand_dims(weights, range(1, x.ndim)) * x)

    def apply(self, x: Array, term: Callable[[Array, Array], Array]) -> Array:
        """Adds up `term(weights, x[columns])` along each row."""

        def terms(columns: Array, weights: Array) -> Array:
            return term(
                weights, x.at[columns].get(mode="promise_in_bounds", wrap_negative_indices=False)
            )

        total = sum(
            map(terms, self.columns[1:], self.weights[1:]), terms(self.columns[0], self.weights[0])
        )
        if len(self.more_rows):
            total += sums(terms(self.more_columns, self.more_weights), self.more_rows, len(total))
        return total

    def entries(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The row, column and weight of each, padding included."""
        rows = np.broadcast_to(np.arange(self.columns.shape[1], dtype=np.int32), self.columns.shape)
        return (
            np.append(rows, self.more_rows),
            np.append(self.columns, self.more_columns),
            np.append(self.weights, self.more_weights),
        )

    def reweighted(self, weights: Array) -> "Padded":
        """`weights` are in the order of `entries`."""
        padded, more = jnp.split(weights, [self.columns.size])
        return self._replace(weights=padded.reshape(*self.columns.shape, -1), more_weights=more)

    def picked(self, block: Array) -> "Padded":
        """For a stack of equal blocks: row i from the block `block[i]`."""
        n = len(block)
        rows, kept = block * n + jnp.arange(n), block[self.more_rows % n] == self.more_rows // n
        kept = jnp.expand_dims(kept, range(1, self.more_weights.ndim))
        more = self.more_rows % n, self.more_columns, kept * self.more_weights
        return Padded(self.columns[:, rows], self.weights[:, rows], *more)


def sums(terms: Array, groups: Array, count: int) -> Array:
    """By group. Those terms of a group that are not 0 must lie within one run of it.

    An accelerator scatters in a different order each time, and so would round differently. There
    each run is added up first, which leaves nothing to the order.
    """

    def scatter(terms: Array) -> Array:
        return segment_sum(terms, groups, count, mode="promise_in_bounds")

    return lax.platform_dependent(
        cpu=lambda: scatter(terms), default=lambda: scatter(_run_totals(terms, groups))
    )


def _run_totals(terms: Array, groups: Array) -> Array:
    """The sum of each run of equal groups at its last place, and 0 elsewhere."""
    place = jnp.arange(len(groups), dtype=jnp.int32)
    first = (groups != jnp.roll(groups, 1)) | (place == 0)
    before = place - lax.cummax(jnp.where(first, place, 0))

    def only(kept: Array, x: Array) -> Array:
        return jnp.where(jnp.expand_dims(kept, range(1, x.ndim)), x, 0)

    def double(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        span, totals = carry
        return 2 * span, totals + only(before >= span, jnp.roll(totals, span, axis=0))

    _, totals = lax.while_loop(lambda x: x[0] <= before.max(), double, (jnp.int32(1), terms))
    return only(jnp.roll(first, -1), totals)
