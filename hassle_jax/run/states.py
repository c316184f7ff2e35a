"""A state as named arrays, and back."""

from collections.abc import Mapping

import jax
import numpy as np

from hassle_jax.run.loop import Loop, State


def to_arrays(state: State) -> dict[str, np.ndarray]:
    """The leaves by dotted path."""
    leaves = jax.tree.leaves_with_path(state)
    return {jax.tree_util.keystr(path, simple=True, separator="."): x for path, x in leaves}


def from_arrays(loop: Loop, arrays: Mapping[str, np.ndarray]) -> State:
    like = jax.eval_shape(loop.init, np.uint32(0))
    return jax.tree.unflatten(jax.tree.structure(like), [arrays[name] for name in to_arrays(like)])
