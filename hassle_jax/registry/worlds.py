"""A world is an environment before its settings are chosen."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from envs_jax.interface import Environment
from envs_jax.office import Layout, Office, OfficeMap, OfficeSettings, lay_out
from envs_jax.office.env import implied_settings
from envs_jax.office.layout import cut_off_cells, look_alike_cells

Groups = Mapping[str, Any]  # settings by the first part of their paths

# The runs of a sweep share their map's tables. Maps are equal if their rows are.
layout_of_map = lru_cache(256)(lay_out)


class Known(NamedTuple):
    """What is known of an environment without training."""

    optimal_steps: float | None = None
    optimal_return: float | None = None
    cut_off_cells: int = 0


class World:
    name: str
    title: str  # for a run's label; empty for the default world
    groups: Groups  # the default settings
    gains: tuple[str, ...]  # the feature groups that have one
    rows: tuple[str, ...] = ()  # its map
    implied: Mapping[str, Any] = {}  # changes to the defaults that stand in a label
    explicit = True  # its settings are those of an object, rather than of a class or a name

    @property
    def drifts(self) -> bool:
        """Whether its places are real numbers that need not be a position, such as velocities."""
        return False

    def build(self, groups: Groups) -> Environment:
        raise NotImplementedError

    def features_only(self, groups: Groups) -> list[str]:
        """The settings that change nothing but an observation's features."""
        return []

    def traces(self, path: str) -> bool:
        """Whether `with_settings` can take that setting, or else it goes into a table."""
        return path.startswith("env.")

    def with_settings(self, env: Any, settings: Any) -> Environment:
        """What `build` gave, with other settings, which may be traced."""
        return replace(env, settings=settings)

    def known(self, groups: Groups) -> Known:
        return Known()

    def code(self, groups: Groups) -> str | None:
        """A hash of the code behind it, unless that is this package's."""
        return None

    def scales(self, groups: Groups) -> dict[str, Any]:
        """What it has measured of its observations. `build` takes them back as a group."""
        return {}

    def warning(self, groups: Groups) -> str | None:
        return None


class OfficeWorld(World):
    gains = "distance", "door", "goal", "heading"

    def __init__(self, name: str, office: OfficeMap, moved_goal: bool = False) -> None:
        layout_of_map(office)  # refuses a bad map while its name and line numbers are at hand
        self.name, self.office, self.rows = name, office, office.rows
        self.groups = {"env": OfficeSettings()}
        self.title = f" on {Path(office.name).name}" * (office.name != "office")
        if moved_goal or office.is_movingai:
            self.title += ", goal={},{}".format(*office.goal)
        self.implied = {f"env.{name}": x for name, x in implied_settings(office).items()}

    @property
    def layout(self) -> Layout:
        return layout_of_map(self.office)

    def build(self, groups: Groups) -> Office:
        s = groups["env"]
        return replace(_office(self.office, s.goal_range, s.view, s.senses), settings=s)

    def known(self, groups: Groups) -> Known:
        optimum = _optimum(self.office, groups["env"].slip)
        return Known(optimum, cut_off_cells=cut_off_cells(self.office, self.layout))

    def features_only(self, groups: Groups) -> list[str]:
        sensors = ["env.sonar_noise", "env.bit_noise", "env.goal_range", "env.view"]
        return sensors if groups["env"].senses == "position" else []

    def traces(self, path: str) -> bool:
        return path != "env.goal_range"

    def warning(self, groups: Groups) -> str | None:
        share = _look_alike_share(self.office)
        if groups["env"].senses == "position" or share <= 0.5:
            return None
        return (
            f"On {Path(self.office.name).name}, {share:.0%} of the cells look like another one to "
            "the sonar. For a task without that, add --set env.senses=position."
        )


@lru_cache(256)
def _office(office: OfficeMap, goal_range: int, view: Any, senses: Any) -> Office:
    settings = OfficeSettings(goal_range=goal_range, view=view, senses=senses)
    return Office.build(layout_of_map(office), settings)


@lru_cache(256)
def _look_alike_share(office: OfficeMap) -> float:
    layout = layout_of_map(office)
    return look_alike_cells(layout) / len(layout.ahead)


@lru_cache(4096)
def _optimum(office: OfficeMap, slip: float) -> float:
    from envs_jax.office import exact  # SciPy's solvers are slow to import

    return exact.optimal_steps(layout_of_map(office), slip)
