"""A state as named arrays, and back."""

from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from hassle_jax.common.naming import to_arrays
from hassle_jax.run.loop import Loop, State


def from_arrays(loop: Loop, arrays: Mapping[str, np.ndarray]) -> State:
    like = jax.eval_shape(loop.init, np.uint32(0))
    return jax.tree.unflatten(jax.tree.structure(like), [arrays[name] for name in to_arrays(like)])


def misfit(found: Any, wanted: Any) -> str | None:
    """In words, the first leaf whose shape or type is not the one wanted."""
    ours, theirs = (
        {name: f"{x.dtype}{list(x.shape)}" for name, x in to_arrays(tree).items()}
        for tree in (found, wanted)
    )
    for name in ours | theirs:
        if ours.get(name) != theirs.get(name):
            return f"{name} is {ours.get(name, 'missing')}, not {theirs.get(name, 'missing')}"
    return None
