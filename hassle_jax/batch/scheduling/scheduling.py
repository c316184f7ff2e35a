"""From a project to a schedule that has been checked."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
from pydantic import BaseModel, Field

from envs_jax._config.errors import InputError
from envs_jax._config.overrides import look_up, validate
from envs_jax.scheduling import Project, read_project, violations
from hassle_jax.analysis.text import aligned
from hassle_jax.batch.oblique import ObliqueTree
from hassle_jax.batch.scheduling.guides import SHIPPED, read_guide
from hassle_jax.batch.scheduling.policies import Annealing, Learned, Random, RepairPolicy
from hassle_jax.batch.scheduling.search import default_repairs, search, search_for
from hassle_jax.plots.saving import save_picture
from hassle_jax.run.placement import usable_cores
from hassle_jax.run.programs import cached_on_disk

MAX_REPAIRS = 2 * 10**9
# From `benchmarks/repair_search.py`
TEMPERATURES = {"learned": 0.3, "annealing": 10.0, "random": 0.0}


class Request(BaseModel):
    repairs: int | None = Field(ge=1, le=MAX_REPAIRS)
    seconds: float | None = Field(gt=0, allow_inf_nan=False)
    temperature: float = Field(ge=0, le=1e6)
    seed: int = Field(ge=0, lt=2**31)
    cores: int | None = Field(ge=1)


@dataclass(frozen=True, eq=False, repr=False)
class Schedule:
    """A feasible schedule. It prints as a table."""

    project: Project
    starts: np.ndarray  # i64[jobs], in the project's order
    repairs: int  # the number that the search made
    seconds: float

    @property
    def makespan(self) -> int:
        return self.project.makespan(self.starts)

    def figures(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {
            "makespan": self.makespan,
            "starts": self.starts.tolist(),
            "critical_path": self.project.critical_path,
            "lower_bound": self.project.lower_bound,
            "release_date": self.project.release,
            "late": self.project.lateness(self.starts),
            "repairs": self.repairs,
            "seconds": self.seconds,
        }

    def draw(self, out: str | Path) -> None:
        """Draws a Gantt chart and the use of each resource, into a PNG, PDF or SVG file."""
        from hassle_jax.batch.scheduling.gantt import gantt  # matplotlib is slow to import

        save_picture(gantt(self.project, self.starts), out)

    def __repr__(self) -> str:
        ends, bound = self.starts + self.project.durations, self.project.lower_bound
        rows = [[str(job + 1), str(self.starts[job]), str(end)] for job, end in enumerate(ends)]
        verdict = "which is optimal" if self.makespan == bound else f"and none can be under {bound}"
        late, release = self.project.lateness(self.starts), self.project.release
        kept = "checked and feasible" + " but for the horizon" * ("horizon" in late)
        return "\n".join(
            [
                aligned([["Job", "Start", "End"], *rows]) + "\n",
                f"The makespan is {self.makespan}, {verdict}. The schedule is {kept}.",
                *[f"It starts at the release date, {release}, and takes {self.makespan - release}."]
                * (release > 0),
                *(
                    f"It ends {by} after the {x.replace('_', ' ')}, {self.makespan - by}."
                    for x, by in late.items()
                ),
                f"{self.repairs:,} repairs took {self.seconds:.1f} s.",
            ]
        )


def schedule(
    project: str | Path | Project,
    method: str = "learned",
    *,
    guide: str | Path | ObliqueTree | None = None,
    repairs: int | None = None,
    seconds: float | None = None,
    temperature: float | None = None,
    seed: int = 0,
    cores: int | None = None,
    progress: bool = True,
) -> Schedule:
    """Finds a short schedule by repair, and checks it.

    Args:
        project: A PSPLIB `.sm` file, or a `Project`.
        method: How a repair is chosen: `learned`, `random` or `annealing`.
        guide: A value function from `train_guide`, or its file, in place of the shipped one.
        repairs: The budget of the search. By default 400,000 for 30 jobs and 1.6M for 120.
        seconds: Search for up to about this long instead. The result depends on the machine.
        temperature: Of the noise on the values, or of annealing, in mean durations.
        seed: The same seed and repairs give the same schedule, on any number of cores.
        cores, progress: As for `train`. Up to four cores are used.
    """
    began, usual = perf_counter(), look_up("method", method := method.lower(), TEMPERATURES)
    given = {"repairs": repairs, "seconds": seconds, "seed": seed, "cores": cores}
    x = validate(Request, given | {"temperature": usual if temperature is None else temperature})
    if method == "random" and x.temperature:
        raise InputError("The method random takes no temperature. Leave one of the two out.")
    project = project if isinstance(project, Project) else read_project(project)
    policy, cores = _policy(method, guide, x.temperature), x.cores or usable_cores()
    attempt = partial(search, project, policy, seed=x.seed, cores=cores, progress=progress)
    with cached_on_disk():
        if x.seconds:
            found = search_for(x.seconds, x.repairs or MAX_REPAIRS, attempt)
        else:
            found = attempt(x.repairs or default_repairs(project, policy))
    for fault in violations(project, found.starts.tolist()):
        raise AssertionError(f"The search gave an infeasible schedule, which is a bug. {fault}")
    return Schedule(project, found.starts, found.repairs, perf_counter() - began)


def _policy(
    method: str, guide: str | Path | ObliqueTree | None, temperature: float
) -> RepairPolicy:
    if method == "learned":
        if not isinstance(guide, ObliqueTree):
            guide = read_guide(SHIPPED if guide is None else guide)
        return Learned._make([guide, np.float32(temperature)])
    if guide is not None:
        raise InputError(f"The method {method} takes no guide. Leave one of the two out.")
    return Random() if method == "random" else Annealing._make([np.float32(temperature)])
