"""States as tuples of small whole numbers, and their numbering."""

import math
from collections.abc import Mapping
from numbers import Integral

import numpy as np

from envs_jax._config.errors import InputError

MAX_STATES = 1_000_000
Variables = Mapping[str, int]  # name to number of values; the last variable varies fastest


def count(variables: Variables) -> int:
    if not variables or not all(isinstance(n, Integral) and n > 0 for n in variables.values()):
        raise InputError(
            f"variables = {variables}: it should give each one's number of values, such as "
            '{"row": 5, "column": 5}.'
        )
    if (states := math.prod(map(int, variables.values()))) > MAX_STATES:
        raise InputError(f"The variables make {states:,} states, and the limit is {MAX_STATES:,}.")
    return states


def columns(variables: Variables) -> dict[str, np.ndarray]:
    """Each variable's value in every state."""
    values = np.unravel_index(np.arange(count(variables)), tuple(variables.values()))
    return dict(zip(variables, values, strict=True))


def strides(variables: Variables) -> np.ndarray:
    """i32[variables], how much a state's number grows when that variable grows by 1."""
    return np.cumprod([1, *list(variables.values())[:0:-1]], dtype=np.int32)[::-1].copy()


def describe(variables: Variables, state: int) -> str:
    values = np.unravel_index(state, tuple(variables.values()))
    return ", ".join(f"{name}={x}" for name, x in zip(variables, values, strict=True))
