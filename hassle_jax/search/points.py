"""From a file's grid and ranges to the runs that they stand for."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import product
from typing import Any

import numpy as np

from envs_jax._config.errors import InputError
from envs_jax._config.overrides import require_setting, validate
from hassle_jax.common.config import Config
from hassle_jax.common.extent import Extent
from hassle_jax.registry.catalog import choose_learner, choose_world
from hassle_jax.registry.configs import all_settings, configure, resolve
from hassle_jax.registry.own_learners import require_presets
from hassle_jax.registry.worlds import World
from hassle_jax.search.files import CHOICES, Study, SweepFile
from hassle_jax.search.ranges import Range

MAX_RUNS = 100_000
Point = dict[str, Any]


class Space:
    """The runs of a study. A setting applies to those of its runs that have it."""

    def __init__(self, study: Study, searched: Mapping[str, Any], samples: int) -> None:
        """Each of `samples` points in the `searched` settings is crossed with the grid."""
        if (runs := samples * math.prod(map(len, study.grid.values()))) > MAX_RUNS:
            raise InputError(
                f"That makes {runs:,} settings, and the limit is {MAX_RUNS:,}. Take fewer values, "
                "or draw samples under [random]."
            )
        self.study, self.placement = study, study.placement
        varied = study.grid | dict(searched)
        for name in CHOICES:
            if not isinstance(varied.get(name, []), list | tuple):
                raise InputError(f"{name} should be a list of names in quotes.", name)
            for value in varied.get(name, [getattr(study, name)]):
                _check_choice(name, value)
        agents, envs, presets = (
            varied.get(x, [getattr(study, x)]) for x in ("agent", "env", "preset")
        )
        self._learners = {}
        for agent in agents:
            with _about(agent):
                self._learners[_key(agent)] = choose_learner(agent, study.home)
        require_presets(self._learners.values(), *presets)
        self._worlds: dict[Any, World] = {}
        first = [varied.get(x, [getattr(study, x)])[0] for x in ("map", "goal")]
        self._kinds = [
            (learner, self._world(env, *first), preset)
            for learner, env, preset in product(self._learners.values(), envs, presets)
        ]
        self._known = {(x[0], x[1].name, x[2]): all_settings(*x) for x in self._kinds}
        self.defaults = {path: x for known in self._known.values() for path, x in known.items()}
        for path in [*study.settings, *varied]:
            if path not in CHOICES:
                require_setting(path, self.defaults)
        for path, span in searched.items():
            if isinstance(span, Range):
                self._check_ends(path, span)

    def value(self, path: str, span: Range, position: float) -> float:
        return span.at(position, whole=type(self.defaults[path]) is int)

    def configs(self, sample: Point, extent: Extent) -> list[Config]:
        """One for each point of the grid."""
        grid = self.study.grid
        points = (dict(zip(grid, values, strict=True)) for values in product(*grid.values()))
        return [self._config(point | sample, extent) for point in points]

    def require_effect(self, sample: Point, configs: Sequence[Config]) -> None:
        """Refuses a setting that is in force in none of the runs."""
        study, used = self.study, {path for config in configs for path in config.settings}
        point = {path: x[0] for path, x in study.grid.items()} | sample
        for path in [x for x in study.settings | point if x not in (*used, *CHOICES)]:
            self._config(point, configs[0], required=path)  # it gives the reason, if it has one
            raise InputError(f"{path} has no effect in any of the runs. Leave it out.", path)

    def _config(self, point: Point, extent: Extent, required: str = "") -> Config:
        study = self.study
        agent, env, map, goal, preset = (point.get(name, getattr(study, name)) for name in CHOICES)
        learner, world = self._learners[_key(agent)], self._world(env, map, goal)
        known = self._known[learner, world.name, preset]
        changes = {k: v for k, v in (study.settings | point).items() if k in known}
        needed = {k: v for k, v in changes.items() if k == required}
        config = configure(learner, world, preset, needed, self.placement.schedule, extent, changes)
        names = {"agent": config.agent, "env": config.env, "goal": _key(goal)} | config.settings
        varied = {k: names.get(k, v) for k, v in point.items() if k in CHOICES or k in names}
        return config.model_copy(update={"varied": varied})

    def _world(self, env: Any, map: str | None, goal: Any) -> World:
        if (key := (_key(env), map, _key(goal))) not in self._worlds:
            with _about("goal" if goal is not None else env if map is None else map):
                self._worlds[key] = choose_world(env, map, goal, self.study.home)
        return self._worlds[key]

    def _check_ends(self, path: str, span: Range) -> None:
        """So that no sample can fail later, half-way through a search."""
        if isinstance(self.defaults[path], str):
            message = f"{path} is not a number, so it needs a list of values, not a range."
            raise InputError(message, path)
        for learner, world, preset in self._kinds:
            for end in [0, 1] * (path in self._known[learner, world.name, preset]):
                resolve(learner, world, preset, {path: self.value(path, span, end)})


@contextmanager
def _about(choice: Any) -> Iterator[None]:
    """So that an error is pointed to this word in the file, unless it is about a name there."""
    try:
        yield
    except InputError as error:
        if isinstance(choice, str) and (":" in choice or not error.about):
            error.about = choice
        raise


def _check_choice(name: str, value: Any) -> None:
    wrong = isinstance(value, int | float | dict) or (isinstance(value, list) and name != "goal")
    if wrong or (name in ("map", "preset") and not isinstance(value, str | None)):
        raise InputError(f"{name} should be a name in quotes, or a list of names in quotes.", name)


def _key(choice: Any) -> Any:
    """A user's object need not be hashable."""
    if isinstance(choice, list | tuple) and all(isinstance(x, int) for x in choice):
        return ",".join(map(str, choice))
    return choice if isinstance(choice, str | None) else id(choice)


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
    space.require_effect(sample, configs)
    return distinct(configs)


def distinct(configs: Sequence[Config]) -> list[Config]:
    """Drops repeats, such as a flat learner under each value of one of HASSLE's settings."""
    found: dict[str, Config] = {}
    for config in configs:
        if (first := found.setdefault(config.label, config)).map != config.map:
            raise InputError(f"Two maps would share the label {config.label!r}. Rename one file.")
        if (first.settings, first.code) != (config.settings, config.code):
            raise InputError(
                f"Two runs would share the label {config.label!r}. Give one object, and vary its "
                "fields in the grid, or give each another name."
            )
    return list(found.values())
