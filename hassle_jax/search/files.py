"""Sweep files and tuning files: their TOML, and their keys."""

import tomllib
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from envs_jax._config.errors import InputError
from envs_jax._config.overrides import look_up, validate
from envs_jax._io.text import read_whole
from envs_jax.own.from_gymnax import is_gymnax
from hassle_jax.common.counts import whole_number
from hassle_jax.common.extent import Extent
from hassle_jax.run.placement import Placement
from hassle_jax.search.ranges import Range

CHOICES = "agent", "env", "map", "goal", "preset"  # can be varied like a setting
MAX_BYTES = 10**7

Source = str | Path | Mapping[str, Any]
Whole = Annotated[int, BeforeValidator(lambda x: whole_number(x) if isinstance(x, str) else x)]


class Study(BaseModel):
    """What the two kinds of file share."""

    model_config = ConfigDict(frozen=True, extra="forbid")
    TABLES: ClassVar[tuple[str, ...]] = "settings", "grid"

    agent: Any = "hassle"
    env: Any = "office"
    map: str | None = None
    goal: Any = None
    preset: str = "tuned"
    settings: dict[str, Any] = Field(default_factory=dict)
    grid: dict[str, Annotated[list[Any], Field(min_length=1)]] = Field(default_factory=dict)
    seeds: Whole = 10
    first_seed: Whole = 0
    steps: Whole = 1_500_000
    every: Whole | None = None
    eval_every: Whole | None = None
    eval_steps: Whole | None = None
    metrics: bool = False
    device: str = "auto"
    schedule: str = "auto"
    cores: Whole | None = None
    wave: Whole | None = None

    _home: Path = Path()

    @classmethod
    def read(cls, source: Source, options: Mapping[str, Any]) -> Self:
        """`options` take the place of the file's keys, unless they are None."""
        keys = dict(source) if isinstance(source, Mapping) else _parse(Path(source).expanduser())
        if len(lowered := dict(_lower(*item) for item in keys.items())) < len(keys):
            raise InputError("A key stands twice, in different letter case. Keep one.")
        keys = lowered
        keys |= {name: value for name, value in options.items() if value is not None}
        if "tune" in keys and "tune" not in cls.TABLES:
            raise InputError("This file has a [tune] table. Run it with `hassle-jax tune`.")
        for key in keys:
            look_up("key", key, cls.model_fields)
        for table in cls.TABLES:
            if not isinstance(keys.get(table, {}), Mapping):
                raise InputError(
                    f"{table} should be a table. Begin it with the line [{table}].", table
                )
            if table in keys:
                keys[table] = _flatten(keys[table], table, set(cls.model_fields) - set(CHOICES))
        for name in CHOICES:
            if isinstance(keys.get(name), Mapping):
                raise InputError(f"{name} should be a name. Put settings under [settings].", name)
            if isinstance(keys.get(name), Path):
                keys[name] = str(keys[name])
        if _is_cell(keys.get("goal")):
            keys["goal"] = "{},{}".format(*keys["goal"])
        if lists := {x: keys.pop(x) for x in CHOICES if _is_list(keys.get(x))}:
            keys["grid"] = _once({"the top": lists, "[grid]": keys.get("grid", {})})
        study = validate(cls, keys)
        _once({f"[{table}]": getattr(study, table) for table in cls.TABLES})
        if not isinstance(source, Mapping):
            study._home = Path(source).expanduser().parent
        return study

    @property
    def home(self) -> Path:
        """The folder that map files are relative to."""
        return self._home

    @cached_property
    def placement(self) -> Placement:
        return Placement.choose(self.device, self.schedule, self.cores, self.wave)

    def extent(self, every: int | None = None, **changes: Any) -> Extent:
        """`every` counts if the file gives none."""
        fields = {name: getattr(self, name) for name in Extent.model_fields}
        fields["every"] = every if self.every is None else self.every
        return Extent.resolve(fields | changes)


class SweepFile(Study):
    TABLES = (*Study.TABLES, "random")

    random: dict[str, Any] = Field(default_factory=dict)  # a range, or a list to choose from
    samples: Whole | None = Field(None, ge=1)
    sample_seed: Whole = Field(0, ge=0)


class TuningFile(Study):
    TABLES = (*Study.TABLES, "tune")

    tune: dict[str, Range] = Field(min_length=1)
    generations: Whole = Field(20, ge=1, le=999)
    population: Whole = Field(16, ge=4, le=10_000)
    spread: float = Field(0.15, gt=0, le=1)
    threshold: float | None = Field(None, allow_inf_nan=False)
    held_out_seeds: Whole = Field(40, ge=2)
    sample_seed: Whole = Field(0, ge=0, lt=2**32)


def _is_cell(goal: Any) -> bool:
    return isinstance(goal, list | tuple) and [type(x) for x in goal] == [int, int]


def _is_list(choice: Any) -> bool:
    """Not the pair that `gymnax.make` returns."""
    return isinstance(choice, list) or (type(choice) is tuple and not any(map(is_gymnax, choice)))


def _parse(path: Path) -> dict[str, Any]:
    text = read_whole(path, MAX_BYTES)
    try:
        keys = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Text needs straight quotes, and numbers look "
            "like 0.05 or 1_500_000."
        ) from error
    if not keys:
        raise InputError(f'{path} is empty. Give at least an agent, as in: agent = "hassle"')
    return keys


def _lower(key: str, value: Any) -> tuple[str, Any]:
    """Letter case matters only in the names of files and code, and in a user's own settings."""

    def lower(x: Any) -> Any:
        kept = key.lower() == "map" or "." in key or ":" in str(x)
        return x.lower() if isinstance(x, str) and not kept else x

    return key.lower(), list(map(lower, value)) if isinstance(value, list) else lower(value)


def _flatten(table: Mapping[str, Any], name: str, top: set[str]) -> dict[str, Any]:
    """TOML reads a dotted key without quotes as nested tables."""

    def leaves(table: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
        for key, value in table.items():
            if isinstance(value, Mapping) and value and not {"min", "max", "scale"} & set(value):
                yield from leaves(value, f"{prefix}{key}.")
            else:
                yield _lower(prefix + key, value)

    flat: dict[str, Any] = {}
    for path, value in leaves(table, ""):
        if path in top or (name != "grid" and name != "random" and path in CHOICES):
            raise InputError(
                f"{path} cannot stand in [{name}]. Give it one value, above the first [table].",
                path,
            )
        if path in flat:
            raise InputError(f"{path} stands twice in [{name}]. Keep one.", path)
        flat[path] = value
    return flat


def _once(places: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """Joins tables that must not share a key."""
    home: dict[str, str] = {}
    for place, table in places.items():
        for key in table:
            if home.setdefault(key, place) != place:
                raise InputError(f"{key} is given in both {home[key]} and {place}. Keep one.", key)
    return {key: places[place][key] for key, place in home.items()}
