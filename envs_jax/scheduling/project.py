"""A resource-constrained project with one mode for each job."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np

from envs_jax._config.errors import InputError

MAX_JOBS = 1_024
MAX_RESOURCES = 64
MAX_TOTAL = 10**8  # of all durations, and of a resource's demands; compiled code has 32 bits
LAST_DATE = 10**12  # dates stay out of compiled code


@dataclass(frozen=True, eq=False, init=False)
class Project:
    """Jobs and resources count from 0 here, and from 1 in files and in messages."""

    durations: np.ndarray  # i64[jobs]
    demands: np.ndarray  # i64[jobs, resources]
    capacities: np.ndarray  # i64[resources]
    successors: tuple[tuple[int, ...], ...]  # by job: those that may start only once it has ended
    name: str
    release: int  # no job starts earlier
    due: int | None  # the due date
    horizon: int | None  # the end of the time that may be planned
    order: tuple[int, ...]  # each job stands before its successors

    def __init__(
        self,
        durations: Any,
        demands: Any,
        capacities: Any,
        successors: Sequence[Sequence[int]],
        name: str = "project",
        *,
        release: int = 0,
        due: int | None = None,
        horizon: int | None = None,
    ) -> None:
        durations, capacities = _whole("durations", durations), _whole("capacities", capacities)
        demands, jobs = _whole("demands", demands, 2), len(durations)
        check_size(jobs, len(capacities))
        if demands.shape != (jobs, len(capacities)) or len(successors) != jobs:
            raise InputError(
                f"Each of the {jobs} jobs needs {len(capacities)} demands and a list of successors."
            )
        for job, resource in np.argwhere((demands > capacities) & (durations[:, None] > 0)):
            raise InputError(
                f"Job {job + 1} demands {demands[job, resource]} of resource {resource + 1}, "
                f"whose capacity is {capacities[resource]}. No schedule can exist."
            )
        if max(durations.sum(), demands.sum(axis=0).max(initial=0)) > MAX_TOTAL:
            raise InputError(
                f"Durations, and demands for a resource, may add up to {MAX_TOTAL:,}. "
                "Use a larger unit."
            )
        after = tuple(tuple(sorted(set(_whole("successors", x).tolist()))) for x in successors)
        dates = (
            _date("release date", release) or 0,
            _date("due date", due),
            _date("horizon", horizon),
        )
        values = durations, demands, capacities, after, name, *dates, _in_order(after)
        self.__dict__.update(zip((x.name for x in fields(self)), values, strict=True))

    @cached_property
    def lags(self) -> np.ndarray:
        """f64[jobs, jobs], the least time from one job's start to another's, or -inf."""
        lags = np.where(np.eye(len(self.order)), 0, -np.inf)
        for job in reversed(self.order):
            later = lags[list(self.successors[job])].max(axis=0, initial=-np.inf)
            lags[job] = np.maximum(lags[job], self.durations[job] + later)
        return lags

    @property
    def earliest(self) -> np.ndarray:
        """The starts of the critical-path schedule, which ignores the resources."""
        return self.release + self.lags.max(axis=0)

    @property
    def critical_path(self) -> int:
        return self.makespan(self.earliest)

    def makespan(self, starts: np.ndarray) -> int:
        """The time at which the last job ends, counted from 0 and not from the release date."""
        return int((starts + self.durations).max())

    def lateness(self, starts: np.ndarray) -> dict[str, int]:
        """By how much a schedule passes the `due_date` and the `horizon`, where it does."""
        end, dates = self.makespan(starts), {"due_date": self.due, "horizon": self.horizon}
        return {name: end - x for name, x in dates.items() if x is not None and end > x}

    @property
    def lower_bound(self) -> int:
        """No schedule is shorter than the critical path, or than a resource's work takes."""
        work = -(-(self.durations @ self.demands) // np.maximum(self.capacities, 1))
        return int((self.release + work).max(initial=self.critical_path))

    def use(self, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The times at which use may change, and i64[times, resources], the use from each on."""
        ends = starts + self.durations
        times = np.unique([self.release, *starts, *ends])
        return times, ((starts <= times[:, None]) & (times[:, None] < ends)) @ self.demands


def check_size(jobs: int, resources: int) -> None:
    if not 1 <= jobs <= MAX_JOBS or resources > MAX_RESOURCES:
        raise InputError(
            f"There are {jobs:,} jobs and {resources:,} resources. A project may have 1 to "
            f"{MAX_JOBS:,} jobs, and up to {MAX_RESOURCES} resources."
        )


def _whole(name: str, values: Any, axes: int = 1) -> np.ndarray:
    try:
        x = np.array(values, float)
    except (TypeError, ValueError, OverflowError):
        x = np.array(np.nan)
    if x.ndim != axes or not np.all((x >= 0) & (x <= MAX_TOTAL) & (x == x.round())):
        form = "a list" if axes == 1 else "a table"
        raise InputError(f"The {name} should be {form} of whole numbers, 0 to {MAX_TOTAL:,}.")
    x = x.astype(np.int64)
    x.flags.writeable = False
    return x


def _date(name: str, value: Any) -> int | None:
    if value is None:
        return None
    if not (isinstance(value, int | float | np.integer) and 0 <= value <= LAST_DATE) or value % 1:
        raise InputError(f"The {name} should be a whole number, 0 to {LAST_DATE:,}, not {value!r}.")
    return int(value)


def _in_order(successors: tuple[tuple[int, ...], ...]) -> tuple[int, ...]:
    for job, after in enumerate(successors):
        if after and after[-1] >= len(successors):
            raise InputError(f"Job {job + 1} has successor {after[-1] + 1}, which does not exist.")
    try:
        return tuple(TopologicalSorter(dict(enumerate(successors))).static_order())[::-1]
    except CycleError as error:
        cycle = " -> ".join(str(job + 1) for job in reversed(error.args[1]))
        raise InputError(f"The precedences have a cycle: jobs {cycle}. Remove a link.") from None
