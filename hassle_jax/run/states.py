"""A state as named arrays, and back."""

from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from envs_jax._config.errors import InputError
from hassle_jax.common.naming import to_arrays
from hassle_jax.run.loop import Loop, State


def from_arrays(loop: Loop, arrays: Mapping[str, np.ndarray]) -> State:
    """Refuses arrays that are not those of the loop. They have seeds along the first axis."""
    like = jax.eval_shape(loop.init, np.uint32(0))
    if problem := misfit({name: x[0] for name, x in arrays.items()}, like):
        raise InputError(
            f"The trained agent does not fit: its {problem}. Keep the environment's sizes, and the "
            "settings that are sizes or switches."
        )
    return as_state(like, arrays)


def as_state(like: State, arrays: Mapping[str, np.ndarray]) -> State:
    return jax.tree.unflatten(jax.tree.structure(like), [arrays[name] for name in to_arrays(like)])


def diverged(state: State) -> np.ndarray:
    """bool[seeds], the agent is no longer finite. Updates add to values, so a NaN never heals."""
    tables = jax.tree.leaves((state.params, state.current.carry, state.episode_return))
    return ~np.all([np.isfinite(x).all(axis=tuple(range(1, x.ndim))) for x in tables], axis=0)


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
