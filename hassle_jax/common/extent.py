"""Which seeds run, for how long, and when they are measured."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from envs_jax._config.errors import InputError
from envs_jax._config.overrides import validate

INTERVALS = 100
MAX_SEEDS = 1_000_000
MAX_INTERVALS = 10_000_000


class Extent(BaseModel):
    model_config = ConfigDict(frozen=True)

    seeds: int = Field(ge=1, le=MAX_SEEDS)
    first_seed: int = Field(0, ge=0, le=4_000_000_000)
    steps: int = Field(ge=1, le=10**12)
    every: int = Field(ge=1)
    eval_every: int | None = Field(None, ge=1)
    eval_steps: int = Field(20_000, ge=1, le=10**9)
    metrics: bool = False

    @classmethod
    def resolve(cls, fields: Mapping[str, Any]) -> Self:
        """Checks the fields. Those that are None take their defaults."""
        given = {name: value for name, value in fields.items() if value is not None}
        size = validate(cls, {"every": 1} | given)
        every = min(size.every, size.steps) if "every" in given else -(-size.steps // INTERVALS)
        if size.eval_every is None and "eval_steps" in given:
            raise InputError("eval_steps has no effect without eval_every. Give both.")
        if (size.eval_every or 0) > size.steps:
            raise InputError(
                f"eval_every = {size.eval_every:,} is more than the {size.steps:,} steps, so "
                "nothing would be evaluated."
            )
        for option, gap in ("--every", every), ("--eval-every", size.eval_every):
            if gap and size.steps // gap > MAX_INTERVALS:
                raise InputError(
                    f"A curve would have {size.steps // gap:,} points, and the limit is "
                    f"{MAX_INTERVALS:,}. Raise {option}."
                )
        return size.model_copy(update={"every": every})

    @property
    def seed_range(self) -> range:
        return range(self.first_seed, self.first_seed + self.seeds)

    @property
    def stops(self) -> np.ndarray:
        """The step at which each reporting interval ends."""
        return np.minimum(np.arange(self.every, self.steps + self.every, self.every), self.steps)

    @property
    def eval_gap(self) -> int:
        """Steps between evaluations. If there are none, more than the run has."""
        return self.eval_every or self.steps + 1

    @property
    def eval_stops(self) -> np.ndarray:
        """The steps after which the agents are evaluated."""
        return np.arange(self.eval_gap, self.steps + 1, self.eval_gap)

    @property
    def spans(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """`Curves.step` and `Curves.span` for learning, and for evaluation."""
        stops, tests = self.stops, self.eval_stops
        return [(stops, np.diff(stops, prepend=0)), (tests, np.full(len(tests), self.eval_steps))]

    @property
    def work(self) -> int:
        """Steps per seed, those of evaluation included."""
        return self.steps + self.steps // self.eval_gap * self.eval_steps
