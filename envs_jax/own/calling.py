"""Calls users' functions: hands them keys, keeps their states' types fixed, and explains errors."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from envs_jax._config.errors import InputError
from envs_jax.noise import Sampler

KEY_WORDS = Sampler(2, lambda words: words)
TRACED = (
    " It is compiled, so Python's if, while, int() and NumPy cannot look at the state, the action "
    "or a float field. Use jnp.where and jax.numpy."
)
_LIBRARIES = "site-packages", "envs_jax", "hassle_jax"


def key_from(words: Array) -> Array:
    return jax.random.wrap_key_data(words, impl="threefry2x32")


@contextmanager
def explained(call: str) -> Iterator[None]:
    """Reports an error in a user's code as bad input, with the user's line."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [x for x in frames if x.line and not set(Path(x.filename).parts) & set(_LIBRARIES)]
        own = [x for x in own if Path(x.filename).name != "contextlib.py"]
        place = f" at {Path(own[-1].filename).name}, line {own[-1].lineno}" if own else ""
        reason = (str(error).strip().splitlines() or [""])[0].rstrip(".")
        traced = isinstance(error, jax.errors.JAXTypeError)
        raise InputError(
            f"{call} failed{place}: {type(error).__name__}: {reason}.{TRACED * traced}"
        ) from error


def require_methods(instance: Any, signatures: dict[str, str], kind: str) -> None:
    for name, arguments in signatures.items():
        if not callable(getattr(instance, name, None)):
            raise InputError(
                f"{type(instance).__name__} is not {kind}: it needs the method "
                f"{name}(self, {arguments})."
            )


def call(instance: Any, method: str, signature: str, *arguments: Any) -> Any:
    name, before = type(instance).__name__, dict(getattr(instance, "__dict__", {}))
    with explained(f"{name}.{method}({signature})"):
        result = getattr(instance, method)(*arguments)
    for key, value in getattr(instance, "__dict__", {}).items():
        cached = isinstance(getattr(type(instance), key, None), cached_property)
        if not cached and (key not in before or before[key] is not value):
            raise InputError(
                f"{name}.{method} is not pure: it sets self.{key}. Keep what changes in the state."
            )
    return result


def scalar(value: Any, what: str, kinds: str, words: str) -> Array:
    """Checks that `value` has one element, and that its `dtype.kind` is in `kinds`."""
    with explained(what):
        value = jnp.asarray(value)
    if value.size != 1 or value.dtype.kind not in kinds:
        raise InputError(f"{what} should be {words}, but is {value.dtype}{list(value.shape)}.")
    return value.reshape(())


class StateTypes:
    """Fixes a state's dtypes for loops: `reset` may return an int where `step` returns a float."""

    def __init__(self, first: Any, later: Any, names: tuple[str, str]) -> None:
        """`first` and `later` are states or their shapes, from the two functions in `names`."""
        ours, theirs = map(jax.tree.structure, (first, later))
        if len({ours, theirs}) > 1:
            raise InputError(
                f"The state must keep its structure, but it is {ours} from {names[0]} and "
                f"{theirs} from {names[1]}."
            )
        for (path, a), b in zip(
            jax.tree.leaves_with_path(first), jax.tree.leaves(later), strict=True
        ):
            if a.shape != b.shape:
                raise InputError(
                    f"state{jax.tree_util.keystr(path)} must keep its shape, but that is "
                    f"{a.shape} from {names[0]} and {b.shape} from {names[1]}."
                )
        self._types = jax.tree.map(_common_type, first, later)

    def pack(self, state: Any) -> Any:
        """Casts to the fixed dtypes. Random keys become integers, which a checkpoint can hold."""
        return jax.tree.map(
            lambda x, dtype: jax.random.key_data(x) if _is_key(dtype) else jnp.asarray(x, dtype),
            state,
            self._types,
        )

    def unpack(self, state: Any) -> Any:
        return jax.tree.map(
            lambda x, dtype: jax.random.wrap_key_data(x, dtype=dtype) if _is_key(dtype) else x,
            state,
            self._types,
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, StateTypes) and self._flat() == other._flat()

    def __hash__(self) -> int:
        return hash(self._flat())

    def _flat(self) -> tuple[Any, ...]:
        leaves, tree = jax.tree.flatten(self._types)
        return tree, *leaves


def _is_key(dtype: Any) -> bool:
    return jnp.issubdtype(dtype, jax.dtypes.prng_key)


def _common_type(a: Any, b: Any) -> Any:
    return a.dtype if _is_key(a.dtype) else jnp.result_type(a, b)
