"""All that decides a run's result."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field

from envs_jax.errors import InputError
from envs_jax.office import Layout, Office, OfficeMap, OfficeSettings, lay_out, read_map
from hassle_jax import catalog
from hassle_jax.overrides import Setting, look_up, override, validate, walk
from hassle_jax.run.loop import Loop

INTERVALS = 100
MAX_ROWS = 4_000_000


class Extent(BaseModel):
    """Which seeds run, and for how long."""

    model_config = ConfigDict(frozen=True)

    seeds: int = Field(ge=1, le=1_000_000)
    first_seed: int = Field(ge=0, le=4_000_000_000)
    steps: int = Field(ge=1, le=10**12)
    every: int | None = Field(ge=1)

    @classmethod
    def resolve(cls, fields: Mapping[str, int | None]) -> Self:
        """Checks the fields, and fills in `every`."""
        size = validate(cls, fields)
        every = min(size.every or -(-size.steps // INTERVALS), size.steps)
        if (rows := size.seeds * -(-size.steps // every)) > MAX_ROWS:
            raise InputError(
                f"The curves would have {rows:,} rows (seeds times intervals), and the limit is "
                f"{MAX_ROWS:,}. Raise --every, or take fewer seeds."
            )
        return size.model_copy(update={"every": every})


class Config(BaseModel):
    """Fully resolved, so that a later change to a preset or a map file cannot alter it."""

    model_config = ConfigDict(frozen=True)

    label: str
    agent: str
    env: str
    preset: str
    schedule: str
    seeds: int
    first_seed: int
    steps: int
    every: int
    settings: dict[str, Any]  # every one, by dotted path
    map: tuple[str, ...]

    @classmethod
    def resolve(
        cls,
        agent: str,
        env: str,
        preset: str,
        changes: Mapping[str, Any],
        office: OfficeMap,
        schedule: str,
        **extent: int | None,
    ) -> Self:
        """Checks a user's choices and fills in the rest. `extent` holds the fields of `Extent`."""
        lay_out(office)  # refuses a bad map while its name and line numbers are at hand
        settings = {s.path: s.value for s in list_settings(agent, preset, changes)}
        fields = Extent.resolve(extent).model_dump()
        departures = [f"{path}={settings[path]}" for path in changes]
        label = ", ".join(
            [
                f"{agent} {preset}" + f" on {Path(office.name).name}" * (office.name != "office"),
                *departures,
            ]
        )
        names = {"label": label, "agent": agent, "env": env, "preset": preset, "schedule": schedule}
        return cls.model_validate(names | fields | {"settings": settings, "map": office.rows})

    @property
    def layout(self) -> Layout:
        return lay_out(OfficeMap(self.map))

    @property
    def seed_range(self) -> range:
        return range(self.first_seed, self.first_seed + self.seeds)

    def build(self) -> Loop:
        groups = _groups(self.agent, self.preset, self.settings)
        env = Office.build(self.layout, groups["env"])
        return Loop(env, catalog.AGENTS[self.agent].build(groups["agent"], env.spec))

    def differences(self, other: "Config") -> list[str]:
        """Where `other` differs, in words."""
        ours, theirs = (
            c.model_dump(exclude={"label", "settings", "map"}) | c.settings for c in (self, other)
        )
        found = [f"{k} is {v}, not {theirs.get(k)}" for k, v in ours.items() if v != theirs.get(k)]
        return found + ["the map differs"] * (self.map != other.map)


def choose_map(env: str, map: str | Path | OfficeMap | None) -> OfficeMap:
    """The environment's own map, or in its place a map, a file or the name of a built-in map."""
    own = look_up("environment", env, catalog.MAPS)
    if map is None or isinstance(map, OfficeMap):
        return map or own()
    return (
        catalog.MAPS[str(map)]()
        if map in catalog.MAPS and not Path(map).is_file()
        else read_map(map)
    )


def list_settings(agent: str, preset: str, changes: Mapping[str, Any]) -> list[Setting]:
    groups = _groups(agent, preset, changes)
    return [setting for name, model in groups.items() for setting in walk(model, name)]


def _groups(agent: str, preset: str, changes: Mapping[str, Any]) -> dict[str, Any]:
    presets = look_up("agent", agent, catalog.AGENTS).presets
    return override({"agent": look_up("preset", preset, presets), "env": OfficeSettings()}, changes)
