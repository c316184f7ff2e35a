"""The experiments that ship with the package: one TOML file each."""

import math
import tomllib
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from hassle_jax.common.recipes import FOLDER


class Entry(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Case(Entry):
    """A world that several learners are tried on."""

    map: str
    settings: dict[str, Any] = {}


class Learner(Entry):
    legend: str
    agent: str
    env: str = "office"
    map: str | None = None
    on_cases: bool = False  # it is trained on each of the experiment's cases
    preset: str = "paper"
    settings: dict[str, Any] = {}
    start_from: str | None = None  # an earlier learner, whose subpolicies it keeps
    seeds: int | None = None  # in place of the experiment's, unless the user gives a number
    most_steps: int = 10**12  # to look at agents before the experiment ends
    most_seeds: int = 10**12
    colour: str = "black"  # a name in `report.style`
    dashes: str = "-"
    choice: str = ""  # the open choice that it varies, for a picture of readings

    @property
    def name(self) -> str:
        return f"{self.choice}: {self.legend}" if self.choice else self.legend


class Picture(Entry):
    kind: Literal[
        "curves", "averages", "readings", "returns", "trajectories", "specialists", "ratios", "race"
    ]
    runs: list[str]
    title: str
    caption: str


class Claim(Entry):
    id: str
    kind: Literal["paper", "set-up", "variant", "addition"] = "paper"
    section: str = ""
    text: str
    paper: str = ""  # what the paper reports
    quantity: str  # what we measure, in words
    measure: str  # a function in `report.measures` or `report.returns`, or a study's name for it
    runs: list[str] = []  # a learner on cases stands for all of its runs
    arguments: dict[str, Any] = {}
    at_least: float = -math.inf
    at_most: float = math.inf
    percent: bool = False
    observed: bool = False  # it is about the runs at hand, so the interval is not judged
    calibrated: bool = False  # it was used to choose a reading, so it is no test of that reading
    tried: str = ""  # what was tried in order to reproduce it


class Experiment(Entry):
    """Runs or a study, with figures and claims. Or else a list of other experiments."""

    title: str
    folder: str  # experiments that share one also share their runs and their report
    parts: list[str] = []
    introduction: str = ""
    terms: str | None = None  # what its measures mean, unless they are those of the office
    measure: str | None = None  # a `report.scales.Scale`; by default, the one that suits the runs
    seeds: int = 10
    first_seed: int = 0
    steps: int = 15_000_000
    intervals: int = 300
    cases: dict[str, Case] = {}  # by legend
    runs: dict[str, Learner] = {}
    pqn: dict[str, float] = {}  # the settings of the peer in a race
    figures: dict[str, Picture] = {}
    study: str | None = None  # a module in `studies`
    captions: dict[str, str] = {}  # of its figures
    claims: list[Claim] = []


def experiments() -> dict[str, Experiment]:
    """Every experiment that `reproduce` can run, by name."""
    files = sorted(FOLDER.glob("*.toml"))
    return {f.stem: Experiment.model_validate(tomllib.loads(f.read_text("utf-8"))) for f in files}
