"""A project as the arrays that compiled code takes."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from envs_jax._xla.arrays import read
from envs_jax.scheduling.project import Project

NEVER = 2**30


class Jobs(NamedTuple):
    """The jobs that take time, and then at least one padding entry.

    Jobs of no length are left out, and `lag` keeps the precedences that pass through them.
    Time counts from the project's release date.
    """

    size: Array  # i32[], without the padding
    resources: Array  # f32[], without the padding
    duration: Array  # i32[jobs]
    demand: Array  # i32[resources, jobs]
    capacity: Array  # i32[resources]
    lag: Array  # i32[jobs, jobs], the least time from one start to another, or -NEVER
    head: Array  # i32[jobs], the start in the critical-path schedule
    tail: Array  # i32[jobs], the least time from the start to the project's end
    share: Array  # f32[resources, jobs], demand over capacity
    behind: Array  # f32[jobs], the share of all work that has to wait for this job
    followers: Array  # f32[jobs], the jobs that could start the moment that it ends
    unit: Array  # f32[], the mean duration
    dilation: Array  # f32[], the resource dilation factor of a feasible schedule, per unit of time

    @staticmethod
    def of(project: Project, mirrored: bool = False) -> "Jobs":
        """In the mirrored project, time runs backwards."""
        kept = np.flatnonzero(project.durations)
        duration, demand = project.durations[kept], project.demands[kept].T
        lag = project.lags[np.ix_(kept, kept)]
        lag = (lag + duration - duration[:, None]).T if mirrored else lag
        capacity = np.maximum(project.capacities, 1)
        share = demand / capacity[:, None]
        work = share.sum(axis=0) * duration
        shape = resources, width = padded_shape(project)

        def wide(x: np.ndarray, dtype: type, *size: int, fill: int = 0) -> np.ndarray:
            padding = [(0, a - b) for a, b in zip(size or (width,), x.shape, strict=True)]
            return np.pad(x, padding, constant_values=fill).astype(dtype)

        return Jobs._make(
            [
                np.int32(len(kept)),
                np.float32(max(len(capacity), 1)),
                wide(duration, np.int32),
                wide(demand, np.int32, *shape),
                wide(capacity, np.int32, resources, fill=1),
                wide(np.maximum(lag, -NEVER), np.int32, width, width, fill=-NEVER),
                wide(lag.max(axis=0, initial=0), np.int32),
                wide((lag + duration).max(axis=1, initial=0), np.int32),
                wide(share, np.float32, *shape),
                wide((lag > 0) @ work / max(work.sum(), 1e-9), np.float32),
                wide((lag == duration[:, None]).sum(axis=1), np.float32),
                np.float32(duration.mean() if len(kept) else 1),
                np.float32(1 / _first_index(project)),
            ]
        )

    def shift(self, start: Array, job: Array, time: Array) -> Array:
        """Starts a job at a later time, and its dependents as much later as they must."""
        return jnp.maximum(start, time + read(self.lag, job))

    def running(self, start: Array, time: Array) -> Array:
        return (start <= time) & (time < start + self.duration)

    def use(self, running: Array) -> Array:
        """i32[resources]."""
        return jnp.where(running, self.demand, 0).sum(axis=1, dtype=jnp.int32)

    def makespan(self, start: Array) -> Array:
        return (start + self.duration).max()

    def mirror(self, start: Array) -> Array:
        """The same schedule, for the mirrored project."""
        return jnp.where(self.duration > 0, self.makespan(start) - start - self.duration, 0)


def padded_shape(project: Project) -> tuple[int, int]:
    """Resources and jobs, rounded up so that projects of about one size share their programs."""
    resources, jobs = len(project.capacities), int(np.count_nonzero(project.durations))
    return max(resources + -resources % 4, 4), jobs // 32 * 32 + 32


def all_starts(project: Project, start: np.ndarray) -> np.ndarray:
    """From the starts of `Jobs`, to one for each job of the project."""
    kept = np.flatnonzero(project.durations)
    since_release = (start[: len(kept), None] + project.lags[kept]).max(axis=0, initial=0)
    return project.release + since_release.astype(np.int64)


def _first_index(project: Project) -> float:
    """The critical-path schedule's total resource utilisation index (TRUI), per resource."""
    times, use = project.use(project.earliest)
    index = np.maximum(use[:-1] / np.maximum(project.capacities, 1), 1)
    return float(np.diff(times) @ index.mean(axis=1)) if index.size else 1.0
