"""From a file's grid and ranges to the runs that they stand for."""

import math
from collections.abc import Mapping, Sequence
from functools import cache, partial
from itertools import product
from typing import Any

import numpy as np

from envs_jax.errors import InputError
from hassle_jax.overrides import validate
from hassle_jax.run.config import Config, choose_map, list_settings
from hassle_jax.run.extent import Extent
from hassle_jax.search.files import CHOICES, Study, SweepFile
from hassle_jax.search.ranges import Range

MAX_RUNS = 100_000
Point = dict[str, Any]


class Space:
    """The runs of a study. A setting applies to those of its agents that have it."""

    def __init__(self, study: Study, searched: Mapping[str, Any], samples: int) -> None:
        """Each of `samples` points in the `searched` settings is crossed with the grid."""
        if (runs := samples * math.prod(map(len, study.grid.values()))) > MAX_RUNS:
            raise InputError(
                f"That makes {runs:,} settings, and the limit is {MAX_RUNS:,}. Take fewer values, "
                "or draw samples under [random]."
            )
        self.study, self.placement = study, study.placement
        self._map = cache(partial(choose_map, home=study.home))
        varied = study.grid | dict(searched)
        for name in CHOICES:
            values = varied.get(name, [])
            if not isinstance(values, list | tuple) or not all(isinstance(x, str) for x in values):
                raise InputError(f"{name} should be a list of names in quotes.")
        agents = varied.get("agent", [study.agent])
        preset = varied.get("preset", [study.preset])[0]
        self._known = {a: {s.path: s.value for s in list_settings(a, preset, {})} for a in agents}
        self.defaults = {path: x for known in self._known.values() for path, x in known.items()}
        if unknown := [
            x for x in [*study.settings, *varied] if x not in {*self.defaults, *CHOICES}
        ]:
            list_settings(agents[0], preset, {unknown[0]: None})  # raises, with a suggestion
        for path, span in searched.items():
            if isinstance(span, Range):
                self._check_ends(path, span, preset)

    def value(self, path: str, span: Range, position: float) -> float:
        return span.at(position, whole=type(self.defaults[path]) is int)

    def configs(self, sample: Point, extent: Extent) -> list[Config]:
        """One for each point of the grid."""
        grid = self.study.grid
        points = (dict(zip(grid, values, strict=True)) for values in product(*grid.values()))
        return [self._config(point | sample, extent) for point in points]

    def _config(self, point: Point, extent: Extent) -> Config:
        study = self.study
        agent, env, map, preset = (point.get(name, getattr(study, name)) for name in CHOICES)
        changes = {k: v for k, v in (study.settings | point).items() if k in self._known[agent]}
        office, schedule = self._map(env, map), self.placement.schedule
        config = Config.choose(agent, env, preset, changes, office, schedule, extent)
        varied = {
            k: config.settings.get(k, v) for k, v in point.items() if k in (*CHOICES, *changes)
        }
        return config.model_copy(update={"varied": varied})

    def _check_ends(self, path: str, span: Range, preset: str) -> None:
        """So that no sample can fail later, half-way through a search."""
        if isinstance(self.defaults[path], str):
            raise InputError(f"{path} is not a number, so it needs a list of values, not a range.")
        for agent, known in self._known.items():
            for end in [0, 1] * (path in known):
                list_settings(agent, preset, {path: self.value(path, span, end)})


def sweep_configs(study: SweepFile, extent: Extent) -> list[Config]:
    if bool(study.random) != (study.samples is not None):
        raise InputError(
            "[random] and samples, the number of draws from it, go together. Give both."
        )
    random = {
        path: x if isinstance(x, list | tuple) and x else validate(Range, x, "random", path)
        for path, x in study.random.items()
    }
    space = Space(study, random, study.samples or 1)
    configs = []
    for row in np.random.default_rng(study.sample_seed).random((study.samples or 1, len(random))):
        sample = {
            path: space.value(path, x, u) if isinstance(x, Range) else x[int(u * len(x))]
            for (path, x), u in zip(random.items(), row.tolist(), strict=True)
        }
        configs += space.configs(sample, extent)
    return distinct(configs)


def distinct(configs: Sequence[Config]) -> list[Config]:
    """Drops repeats, such as a flat learner under each value of one of HASSLE's settings."""
    found: dict[str, Config] = {}
    for config in configs:
        if found.setdefault(config.label, config).map != config.map:
            raise InputError(f"Two maps would share the label {config.label!r}. Rename one file.")
    return list(found.values())
