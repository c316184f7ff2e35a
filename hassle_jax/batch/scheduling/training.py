"""Learns the scheduler's value function from projects, and evaluates it on held-out ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import jax
import numpy as np
from pydantic import BaseModel, Field

from envs_jax._config.errors import InputError
from envs_jax._config.overrides import override, validate, walk
from envs_jax.scheduling import Project, random_project, read_project
from envs_jax.scheduling.jobs import padded_shape
from envs_jax.scheduling.repair import Repairs
from hassle_jax.analysis.text import aligned
from hassle_jax.batch.fitters.tree import Tree
from hassle_jax.batch.loop import ExploreSettings, rounds
from hassle_jax.batch.oblique import ObliqueTree
from hassle_jax.batch.scheduling.guides import read_guide, write_guide
from hassle_jax.batch.scheduling.scheduling import schedule
from hassle_jax.common.progress import progress_bar
from hassle_jax.run.placement import Placement
from hassle_jax.run.programs import cached_on_disk
from hassle_jax.store.files import writing

# A repair's effect is small beside the noise of a return. Larger trees fit that noise.
FITTER = Tree(leaves=1, advantage=1_000, leads=True)
EXPLORING = ExploreSettings(
    rounds=8, episodes=48, trails=0, memory=7, epsilon=0, hold=1, adopt=False
)
CASES, MAX_JOBS = 400, 319
HELD_OUT, TEST_REPAIRS = 40, 5_000  # the most projects, and the repairs for each
MAX_WEIGHT = 1e12  # of a weight; returns are near 1
Source = str | Path | Sequence[str | Path | Project] | None


class Request(BaseModel):
    cases: int | None = Field(ge=1, le=10_000)
    seed: int = Field(ge=0, lt=2**31)


@dataclass(frozen=True, eq=False, repr=False)
class TrainedGuide:
    """A value function for `schedule(guide=...)`. It prints as a summary."""

    guide: ObliqueTree
    trained_on: int  # projects
    held_out: list[Project]
    excess: dict[str, np.ndarray]  # makespan over lower bound, less 1: "new", "shipped", "random"

    def figures(self) -> dict[str, Any]:
        """What `--json` prints."""
        means = {name: float(x.mean()) for name, x in self.excess.items() if len(x)}
        return {"trained_on": self.trained_on, "held_out": len(self.held_out), "excess": means}

    def __repr__(self) -> str:
        x = self.figures()
        rows = [[f"  {name}", f"{mean:.2%}"] for name, mean in x["excess"].items()]
        return "Projects: {trained_on} for training and {held_out} held out.".format(**x) + (
            f"\nMakespan over lower bound there, after {TEST_REPAIRS:,} repairs:\n{aligned(rows)}"
            if rows
            else " With five or more, the guide is tried on a fifth."
        )


def train_guide(
    projects: Source = None,
    *,
    out: str | Path | None = None,
    cases: int | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    device: str = "auto",
    cores: int | None = None,
    progress: bool = True,
) -> TrainedGuide:
    """Learns a value function that guides repairs. The shipped one was made with the defaults.

    Args:
        projects: A folder of `.sm` files, or a list of files or projects. By default 240 generated
            ones of 30 and 60 jobs. A fifth, up to 40, is held out.
        out: The JSON file to write. Only another guide is overwritten.
        cases: How many problems are made of them: forwards, backwards, and then with jobs delayed
            at random. By default 400, or fewer past 60 jobs.
        settings: Changes by path, such as `fitter.leaves` and `explore.rounds`.
        seed: For the split, the delays and the exploration.
        device, cores, progress: As for `train`.
    """
    x = validate(Request, {"cases": cases, "seed": seed})
    place = Placement.choose(device, cores=cores)
    groups = override({"fitter": FITTER, "explore": EXPLORING}, settings or {})
    rng, known = np.random.default_rng(x.seed), _gather(projects)
    known = [known[i] for i in rng.permutation(len(known))]
    held_out = known[: min(len(known) // 5, HELD_OUT)]
    if not (known := [y for y in known[len(held_out) :] if _needs_repair(y)]):
        raise InputError("No training project overloads a resource, so there is nothing to learn.")
    path = None if out is None else _claim(Path(out).expanduser())
    count = x.cases or int(CASES * min(64 / np.mean([padded_shape(y)[1] for y in known]), 1))
    problems = [
        _case(known[i // 2 % len(known)], i % 2, i >= 2 * len(known), rng) for i in range(count)
    ]
    with cached_on_disk(), jax.default_device(place.devices[0]):
        each = rounds(problems, [0], groups["fitter"], groups["explore"], x.seed, place.cores)
        *_, last = progress_bar(
            each, total=groups["explore"].rounds, unit=" rounds", disable=not progress
        )
    guide = cast(ObliqueTree, last.guide)
    if not all((np.abs(y) <= MAX_WEIGHT).all() for y in (guide.planes, guide.leaves)):
        raise InputError("The fit diverged, so there is no guide. Check the fitter's settings.")
    used = min(len(known), (count + 1) // 2)
    if path:
        chosen = {y.path: y.value for name, group in groups.items() for y in walk(group, name)}
        write_guide(guide, {"projects": used, "cases": count, "seed": x.seed} | chosen, path)
    ways: dict[str, Any] = {"new": {"guide": guide}, "shipped": {}, "random": {"method": "random"}}
    excess = {
        name: np.array([_excess(y, cores=cores, **way) for y in held_out])
        for name, way in ways.items()
    }
    return TrainedGuide(guide, used, held_out, excess)


def _gather(source: Source) -> list[Project]:
    if source is None:
        return [random_project(seed, jobs) for jobs in (30, 60) for seed in range(120)]
    if isinstance(source, str | Path):
        if not (files := sorted(Path(source).expanduser().glob("**/[!.]*.[sS][mM]"))):
            raise InputError(f"{source} is not a folder with .sm files in it.")
        source = files
    projects = [x if isinstance(x, Project) else read_project(x) for x in source]
    for x in projects:
        if np.count_nonzero(x.durations) > MAX_JOBS:
            raise InputError(f"{x.name} has over {MAX_JOBS} jobs. Train on smaller projects.")
    return projects


def _needs_repair(x: Project) -> bool:
    return bool((x.use(x.earliest)[1] > x.capacities).any())


def _claim(path: Path) -> Path:
    """Fails now, and not once the training is done."""
    with writing(path):
        if path.exists():
            try:
                read_guide(path)
            except InputError:
                raise InputError(
                    f"{path} exists and is not a guide. Give --out a new file."
                ) from None
        path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _case(project: Project, backwards: int, delayed: bool, rng: np.random.Generator) -> Repairs:
    """Delays bring other jobs into conflict, so that a few projects yield many decisions."""
    problem = Repairs.of(project).mirror() if backwards else Repairs.of(project)
    head, lag = np.asarray(problem.jobs.head), np.asarray(problem.jobs.lag)
    delays = delayed * rng.integers(int(problem.jobs.unit) + 1, size=len(head), dtype=np.int32)
    head = ((head + delays)[:, None] + lag).max(axis=0, initial=0)
    return problem._replace(jobs=problem.jobs._replace(head=head))


def _excess(project: Project, **options: Any) -> float:
    done = schedule(project, repairs=TEST_REPAIRS, progress=False, **options)
    return (done.makespan - project.lower_bound) / max(project.lower_bound - project.release, 1)
