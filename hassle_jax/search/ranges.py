"""Ranges of a setting, each as a map from the unit interval."""

import math
from collections.abc import Callable
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, model_validator

from envs_jax._config.settings import Real

SCALES: dict[str, tuple[Callable[[float], float], Callable[[float], float]]] = {
    "linear": (float, float),
    "log": (math.log, math.exp),
    "horizon": (lambda x: -math.log1p(-x), lambda y: -math.expm1(-y)),  # log of 1 / (1 - gamma)
}


class Range(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    min: Real
    max: Real
    scale: Literal["linear", "log", "horizon"] = "linear"

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.min >= self.max:
            raise ValueError("min should be less than max")
        if self.scale == "log" and self.min <= 0:
            raise ValueError("on a log scale, min should be more than 0")
        if self.scale == "horizon" and self.max >= 1:
            raise ValueError("on a horizon scale, max should be less than 1")
        return self

    def at(self, position: float, whole: bool) -> float:
        """The value at a position from 0 to 1, rounded so that it reads well in a label."""
        forth, back = SCALES[self.scale]
        margin = 0.5 * (whole and self.min >= 1)  # so that the two ends get a full share
        low, high = forth(self.min - margin), forth(self.max + margin)
        value = back(low + position * (high - low))
        if whole:
            return min(max(round(value), math.ceil(self.min)), math.floor(self.max))
        size = min(
            {"log": value, "horizon": 1 - value}.get(self.scale, math.inf), self.max - self.min
        )
        return min(max(round(value, 2 - math.floor(math.log10(size))), self.min), self.max)

    def position(self, value: float) -> float:
        """Where a value lies, or the nearer end."""
        forth, _ = SCALES[self.scale]
        low, high = forth(self.min), forth(self.max)
        return (forth(min(max(value, self.min), self.max)) - low) / (high - low)
