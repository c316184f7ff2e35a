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
from hassle_jax.registry.configs import configure, list_settings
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
        self._pairs = [
            (learner, self._world(env, *first), presets[0])
            for learner, env in product(self._learners.values(), envs)
        ]
        self._known = {
            (learner, world.name): {
                s.path: s.value for s in list_settings(learner, preset, {}, world)
            }
            for learner, world, preset in self._pairs
        }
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

    def _config(self, point: Point, extent: Extent) -> Config:
        study = self.study
        agent, env, map, goal, preset = (point.get(name, getattr(study, name)) for name in CHOICES)
        learner, world = self._learners[_key(agent)], self._world(env, map, goal)
        known = self._known[learner, world.name]
        changes = {k: v for k, v in (study.settings | point).items() if k in known}
        config = configure(learner, world, preset, changes, self.placement.schedule, extent)
        names = {"agent": config.agent, "env": config.env, "goal": _key(goal)} | config.settings
        varied = {k: names.get(k, v) for k, v in point.items() if k in (*CHOICES, *changes)}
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
        for learner, world, preset in self._pairs:
            for end in [0, 1] * (path in self._known[learner, world.name]):
                list_settings(learner, preset, {path: self.value(path, span, end)}, world)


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
