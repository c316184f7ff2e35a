"""The names of a state's arrays in checkpoints, which stay when fields are renamed."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

import jax

Class = TypeVar("Class", bound=type)


def stored_as(**names: str) -> Callable[[Class], Class]:
    """Gives fields of a state the names that they have in checkpoints. Others keep their own."""

    def mark(cls: Class) -> Class:
        cls.stored_as = names  # type: ignore[attr-defined]
        return cls

    return mark


def to_arrays(state: Any) -> dict[str, Any]:
    """The leaves in their order, by dotted name."""
    return dict(_named(state, ()))


def _named(node: Any, path: tuple[str, ...]) -> Iterator[tuple[str, Any]]:
    names = getattr(type(node), "stored_as", {})
    for keys, child in jax.tree.leaves_with_path(node, is_leaf=lambda x: x is not node):
        if not keys:
            yield ".".join(path), child
        else:
            field = jax.tree_util.keystr(keys, simple=True)
            yield from _named(child, (*path, names.get(field, field)))


def layout_of(state: Mapping[str, Any]) -> frozenset[tuple[str, tuple[int, ...], Any]]:
    """What two batches of states must share to be joined."""
    return frozenset((name, x.shape[1:], x.dtype) for name, x in state.items())
