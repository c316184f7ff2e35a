"""Small array operations, in the forms that XLA compiles well inside a loop."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import reduce
from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

Tree = TypeVar("Tree")
Index = ArrayLike | None
ALL = None
TINY = 64  # elements up to which a table is cheaper to rewrite whole than to scatter into

_BATCHED = ContextVar("batched", default=False)


@contextmanager
def batched() -> Iterator[None]:
    """While tracing for `vmap`, picks forms that an accelerator can fuse. Results are the same."""
    token = _BATCHED.set(True)
    try:
        yield
    finally:
        _BATCHED.reset(token)


def read(table: Array | np.ndarray, *index: Index) -> Array:
    """`table[index]` for scalar indices that are known to be in range. `ALL` stands for `:`."""
    corner, size, shape = _block(table.shape, index)
    return lax.dynamic_slice(table, corner, size).reshape(shape)


def read_now(table: Array, row: Array, column: Array) -> Array:
    """`table[row, column]`, for a narrow table that is written later in the same turn of a loop.

    XLA moves a plain read to its users, and JAX 0.10 then copies the table. A sum stays in place.
    """
    return jnp.where(jnp.arange(table.shape[1]) == column, read(table, row), 0).sum(
        dtype=table.dtype
    )


def write(table: Array, *index: Index, value: Array, where: ArrayLike = True) -> Array:
    """`table.at[index].set(value)` if `where`.

    The value is masked, not the table, so the write is in place. `.at` would lower to a scatter,
    which JAX before 0.12.1 cannot compile into a whole loop. Write to a table only once per turn of
    a loop: a read between two writes makes JAX 0.10 copy it.
    """
    corner, size, _ = _block(table.shape, index)
    if _rewrites(table):
        return jnp.where(where & _mask(table.shape, index), value.reshape(size), table)
    if where is not True:
        value = jnp.where(where, value, read(table, *index))
    return lax.dynamic_update_slice(table, value.reshape(size), corner)


def add(table: Array, *index: Index, value: Array) -> Array:
    """`table.at[index].add(value)`, like `write`."""
    if _rewrites(table):
        _, size, _ = _block(table.shape, index)
        return jnp.where(_mask(table.shape, index), table + value.reshape(size), table)
    return write(table, *index, value=read(table, *index) + value)


def join(*parts: Array) -> Array:
    """Concatenates vectors."""
    if not _BATCHED.get():
        return jnp.concatenate(parts)
    # On a GPU, a concatenation is a kernel of its own that writes each part with a stride.
    ends = np.cumsum([len(part) for part in parts]).tolist()
    padded = (
        jnp.pad(x, (end - len(x), ends[-1] - end)) for x, end in zip(parts, ends, strict=True)
    )
    return reduce(jnp.add, padded)


def select(condition: ArrayLike, if_true: Tree, if_false: Tree) -> Tree:
    """`jnp.where` over two pytrees. Leaves that both share are passed through."""
    return jax.tree.map(lambda a, b: a if a is b else jnp.where(condition, a, b), if_true, if_false)


def largest(values: Array) -> tuple[Array, Array]:
    """The maximum of a vector and its first index. Even among NaNs, the index is in range."""
    value, index = _extreme(lax.gt, -jnp.inf, values)
    return value, index


def largest_with(values: Array, *others: Array) -> tuple[Array, ...]:
    """`largest` along the last axis, and what `others` hold there; 0 if all values are -inf."""
    return _extreme(lax.gt, -jnp.inf, values, *others)


def smallest(values: Array) -> tuple[Array, Array]:
    """The minimum of a vector and its first index, like `largest`."""
    value, index = _extreme(lax.lt, jnp.inf, values)
    return value, index


def _extreme(
    beats: Callable[[Array, Array], Array], worst: float, values: Array, *others: Array
) -> tuple[Array, ...]:
    # `max` and `argmax` spend most of their time on the order of NaNs, ties and signed zeros.
    axis = values.ndim - 1
    entries = values, lax.broadcasted_iota(jnp.int32, values.shape, axis), *others
    initial = jnp.asarray(worst, values.dtype), *(jnp.zeros((), x.dtype) for x in entries[1:])

    def from_the_left() -> tuple[Array, ...]:
        return lax.reduce(entries, initial, lambda a, b: select(beats(b[0], a[0]), b, a), (axis,))

    def in_any_order() -> tuple[Array, ...]:
        def better(a: tuple[Array, ...], b: tuple[Array, ...]) -> tuple[Array, ...]:
            return select(beats(b[0], a[0]) | (b[0] == a[0]) & (b[1] < a[1]), b, a)

        contenders = select(beats(values, initial[0]), entries, initial)
        return lax.reduce(contenders, initial, better, (axis,))

    # Only a CPU takes the entries in their order.
    return lax.platform_dependent(cpu=from_the_left, default=in_any_order)


def _rewrites(table: Array) -> bool:
    return _BATCHED.get() and table.size <= TINY


def _mask(shape: tuple[int, ...], index: tuple[Index, ...]) -> Array:
    along = (
        lax.broadcasted_iota(jnp.uint32, shape, axis) == jnp.uint32(i)
        for axis, i in enumerate(index)
        if i is not ALL
    )
    return reduce(jnp.logical_and, along, jnp.ones(shape, bool))


def _block(
    shape: tuple[int, ...], index: tuple[Index, ...]
) -> tuple[list[Array], list[int], list[int]]:
    """Where the indexed block starts, its size, and its shape without the indexed axes."""
    axes = list(zip(shape, index + (ALL,) * (len(shape) - len(index)), strict=True))
    # Unsigned indices need no test for being negative.
    corner = [jnp.uint32(0 if i is ALL else i) for _, i in axes]
    return corner, [n if i is ALL else 1 for n, i in axes], [n for n, i in axes if i is ALL]
