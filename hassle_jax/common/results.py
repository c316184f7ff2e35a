"""Finished runs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from envs_jax._config.errors import InputError
from envs_jax._config.overrides import look_up
from hassle_jax.common.config import Config
from hassle_jax.common.curves import Curves


class Effort(BaseModel):
    """Where the runs of one folder were trained, and how long that took."""

    devices: list[str]
    cores: int
    processes: int = 1
    versions: dict[str, str]
    compilations: int = 1
    compile_seconds: float
    train_seconds: float
    steps_per_second: float


class Facts(Effort):
    """What was found out about a run."""

    optimal_steps: float | None
    optimal_return: float | None = None
    cut_off_cells: int = 0
    diverged_seeds: list[int]
    median_hlos: int | None = None
    metric_names: list[str] = []


@dataclass(frozen=True, repr=False)
class Run:
    """The seeds of one choice of agent, map and settings."""

    config: Config  # the fields of run.json that decide the result
    facts: Facts  # those that were measured
    curves: (
        Curves  # the columns of curves.csv and `steps_per_goal`, as arrays of seeds by intervals
    )
    evaluation: Curves | None  # without exploration or learning, if that was asked for
    state: dict[str, np.ndarray]  # the final state by dotted path, with seeds along the first axis
    folder: Path | None = None

    @property
    def metrics(self) -> dict[str, np.ndarray]:
        """With `metrics=True`, the agent's metrics by name, as arrays of seeds by intervals."""
        return self.curves.metrics

    def with_seeds(self, seeds: range) -> "Run":
        """The same run with only some of its seeds."""
        own = self.config.seed_range
        if seeds[0] not in own or seeds[-1] not in own:
            raise InputError(
                f"This run has the seeds {own[0]} to {own[-1]}, and not all of {seeds[0]} to "
                f"{seeds[-1]}."
            )
        rows = slice(seeds.start - own.start, seeds.stop - own.start)
        diverged = [seed for seed in self.facts.diverged_seeds if seed in seeds]
        return Run(
            self.config.model_copy(update={"seeds": len(seeds), "first_seed": seeds.start}),
            self.facts.model_copy(update={"diverged_seeds": diverged}),
            self.curves.take(rows),
            self.evaluation.take(rows) if self.evaluation else None,
            {name: table[rows] for name, table in self.state.items()},
            self.folder,
        )

    def __repr__(self) -> str:
        return (
            f"<Run {self.config.label}: {self.config.seeds} seeds of {self.config.steps:,} steps>"
        )


@dataclass(frozen=True, repr=False)
class Sweep:
    """Runs with the same seeds and steps. Index it by position or by label."""

    runs: Sequence[Run]

    @property
    def facts(self) -> Effort:
        return Effort.model_validate(dict(self.runs[0].facts))

    @property
    def folder(self) -> Path | None:
        return self.runs[0].folder

    def __getitem__(self, key: int | str) -> Run:
        if isinstance(key, str):
            return look_up("label", key, {run.config.label: run for run in self.runs})
        return self.runs[key]

    def __iter__(self) -> Iterator[Run]:
        return iter(self.runs)

    def __len__(self) -> int:
        return len(self.runs)

    def __repr__(self) -> str:
        config = self.runs[0].config
        return f"<Sweep of {len(self):,} runs, each {config.seeds} seeds of {config.steps:,} steps>"
