"""The fields of a user's dataclass as settings, so that they can be set, stored and swept."""

import dataclasses
import math
from collections.abc import Callable, Iterator
from typing import Annotated, Any

import numpy as np
from pydantic import ConfigDict, create_model

from envs_jax._config.errors import InputError
from envs_jax._config.settings import STATIC, Settings

LONGEST = 16  # the longest tuple whose items become settings


class Template:
    """Rebuilds a user's object with other settings. `jit` compares templates by identity."""

    def __init__(self, original: Any, wrap: Callable[[Any], Any] = lambda x: x) -> None:
        self.original, self.wrap = original, wrap
        self._keys: dict[str, list[str]] = {}  # by field
        kinds: dict[str, Any] = {}
        for field in dataclasses.fields(original) if dataclasses.is_dataclass(original) else ():
            for key, kind in _kinds(original, field):
                if key in kinds:
                    raise InputError(f"Two fields would be the setting {key!r}. Rename one.")
                self._keys.setdefault(field.name, []).append(key)
                kinds[key] = kind, ...
        self._model = create_model(type(original).__name__, __base__=_Fields, **kinds)
        self.settings = self.read(original)

    def read(self, instance: Any) -> Settings:
        values: dict[str, Any] = {}
        for name, keys in self._keys.items():
            values |= dict(zip(keys, _items(getattr(instance, name)), strict=True))
        return self._model(**values)

    def make(self, settings: Settings) -> Any:
        """A copy of the user's object with these settings, which may be traced."""
        changes = {}
        for name, keys in self._keys.items():
            values = tuple(getattr(settings, key) for key in keys)
            changes[name] = values if type(getattr(self.original, name)) is tuple else values[0]
        return self.wrap(
            dataclasses.replace(self.original, **changes) if changes else self.original
        )

    def only_settings_differ(self, a: Any, b: Any) -> bool:
        others = set(getattr(a, "__dict__", ())) - set(self._keys)
        return type(a) is type(b) and all(vars(a)[x] is vars(b).get(x) for x in others)


class _Fields(Settings):
    model_config = ConfigDict(protected_namespaces=())


def _items(value: Any) -> list[Any]:
    """A field's values as a list, with NumPy and JAX scalars converted to Python's."""
    items = value if type(value) is tuple else [value]
    return [np.asarray(x).item() if _is_scalar(x) else x for x in items]


def _is_scalar(x: Any) -> bool:
    """Whether `x` is a NumPy or JAX number. A random key also has the shape (), but is not one."""
    return getattr(x, "shape", None) == () and isinstance(getattr(x, "dtype", None), np.dtype)


def _kinds(original: Any, field: dataclasses.Field) -> Iterator[tuple[str, Any]]:
    """The name and the type of each setting that a field gives."""
    value, name = getattr(original, field.name, None), field.name.lower()
    items = _items(value)
    plain = all(
        type(x) in (bool, int, str) or (type(x) is float and math.isfinite(x)) for x in items
    )
    if (
        not (plain and field.init)
        or name[0] == "_"
        or hasattr(Settings, name)
        or len(items) > LONGEST
    ):
        return
    marked = field.metadata.get("static") or not field.metadata.get("pytree_node", True)
    # `__post_init__` may check a number, or build a table from it.
    traced = not marked and not hasattr(original, "__post_init__")
    for i, x in enumerate(items):
        kind = float if type(x) is int and field.type in (float, "float") else type(x)
        key = f"{name}_{i}" if type(value) is tuple else name
        yield key, float if kind is float and traced else Annotated[kind, STATIC]
