"""Validated settings that are also pytrees, so that compiled code reads them by name."""

from collections.abc import Iterator
from typing import Annotated, Any

import jax
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from envs_jax.interface import Spec

STATIC = "static"
"""Annotates a setting that shapes the compiled program. Every other setting is traced."""


def _not_tiny(value: float) -> float:
    if value < 1e-30:
        raise ValueError("it should be at least 1e-30")
    return value


# Settings are computed with in single precision, so the bounds keep them finite and non-zero there.
Real = Annotated[float, Field(ge=-1e30, le=1e30)]
NonNegative = Annotated[float, Field(ge=0, le=1e30)]
Positive = Annotated[float, Field(gt=0, le=1e30), AfterValidator(_not_tiny)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=1, lt=2**31)]


class Settings(BaseModel):
    """An immutable group of settings. Each subclass is registered as a pytree."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def unused(self, spec: Spec) -> dict[str, str]:
        """The fields that have no effect in such a world, each with the reason."""
        return {}

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        static = [name for name, field in cls.model_fields.items() if STATIC in field.metadata]
        traced = [name for name in cls.model_fields if name not in static]

        def flatten(self: Settings) -> tuple[list[Any], tuple[Any, ...]]:
            return [getattr(self, n) for n in traced], tuple(getattr(self, n) for n in static)

        def unflatten(fixed: tuple[Any, ...], leaves: Any) -> Settings:
            values = dict(zip([*static, *traced], [*fixed, *leaves], strict=True))
            return cls.model_construct(**values)  # tracers cannot be validated

        jax.tree_util.register_pytree_node(cls, flatten, unflatten)


def unused_paths(settings: Settings, prefix: str, spec: Spec) -> Iterator[tuple[str, str]]:
    """The same at any depth, by dotted path. A group's path stands for all that is in it."""
    for name, reason in settings.unused(spec).items():
        yield f"{prefix}.{name}", reason
    for name, value in vars(settings).items():
        if isinstance(value, Settings):
            yield from unused_paths(value, f"{prefix}.{name}", spec)
