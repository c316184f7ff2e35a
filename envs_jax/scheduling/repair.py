"""Scheduling by repair. A repair MOVEs one job away from the earliest overload."""

from functools import reduce
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from envs_jax._xla.arrays import ALL, read
from envs_jax.paths.interface import Options
from envs_jax.scheduling.jobs import NEVER, Jobs
from envs_jax.scheduling.packing import pack
from envs_jax.scheduling.project import Project

STEP_COST = 0.001
FEATURES = (
    *("bound", "work left", "tightness"),  # of the whole schedule
    *("slack", "slack among culprits", "time lost", "duration"),  # of the job that was moved
    *("followers", "work behind", "scarce demand"),
    *("scarce idleness", "overload left", "overload relieved", "overload ended"),  # of the overload
)


class RepairState(NamedTuple):
    """A schedule that keeps to the precedences, and to the capacities up to some time."""

    start: Array  # i32[jobs]
    time: Array  # i32[], of the earliest overload, or NEVER
    over: Array  # i32[resources], use less capacity at that time


def first_overload(jobs: Jobs, start: Array, since: Array) -> RepairState:
    """Finds the earliest overload, given that there is none before `since`."""

    def at(time: Array) -> RepairState:
        return RepairState(start, time, jobs.use(jobs.running(start, time)) - jobs.capacity)

    return lax.while_loop(
        lambda x: (x.time < NEVER) & (x.over.max() <= 0),
        lambda x: at(jnp.where(start > x.time, start, NEVER).min()),
        RepairState(start, since - 1, -jobs.capacity),
    )


def conflicting(jobs: Jobs, x: RepairState) -> Array:
    """bool[jobs], those that use an overloaded resource at the time."""
    uses = reduce(jnp.logical_or, (jobs.demand > 0) & (x.over[:, None] > 0))
    return jobs.running(x.start, x.time) & uses


def move(jobs: Jobs, x: RepairState, job: Array) -> RepairState:
    """Shifts a job to the first later time with room beside the jobs that it ran with."""
    others = jobs.running(x.start, x.time) & (jnp.arange(len(x.start)) != job)
    end = jnp.where(others, x.start + jobs.duration, 0)
    room = jobs.capacity - read(jobs.demand, ALL, job)

    def later(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        time = jnp.where(end > carry[0], end, NEVER).min()
        return time, (jobs.use(others & (end > time)) > room).any()

    time, _ = lax.while_loop(lambda y: y[1], later, (x.time, x.time < NEVER))
    return first_overload(jobs, jobs.shift(x.start, job, time), x.time)


def utilisation(jobs: Jobs, start: Array) -> Array:
    """TRUI per resource: max(1, use / capacity), summed up to the makespan."""
    end = start + jobs.duration
    times = jnp.concatenate([start, end])

    def add_job(job: Array, use: Array) -> Array:
        running = (read(start, job) <= times) & (times < read(end, job))
        return use + running * read(jobs.share, ALL, job)[:, None]

    def add_time(i: Array, following: Array) -> Array:
        time = read(times, i)
        later = (time > times) | (time == times) & (i > jnp.arange(len(times)))
        return jnp.where(later, jnp.minimum(following, time), following)

    use = lax.fori_loop(0, jobs.size, add_job, jnp.zeros((len(jobs.share), len(times)), "f4"))
    span = lax.fori_loop(0, len(times), add_time, jnp.full_like(times, end.max())) - times
    excess = (reduce(jnp.add, jnp.maximum(use - 1, 0)) * jnp.float32(span)).sum()
    return end.max() + excess / jobs.resources


def options(jobs: Jobs, x: RepairState) -> Options:
    """Describes the schedule after each job's move. Times are in mean durations, so that what is
    learned on small projects carries over to large ones."""
    allowed, end = conflicting(jobs, x), x.start + jobs.duration
    path = (x.start + jobs.tail).max()
    to_do = jnp.float32(jnp.clip(end - x.time, 0, jobs.duration))
    # By resource. XLA gives a larger sum to a library, which a loop compiled whole cannot call.
    left = lax.map(lambda share: (share * to_do).sum(), jobs.share)
    busiest, spare = left.max(), -jnp.float32(x.over) / jnp.float32(jobs.capacity)
    scarcity = (left / jnp.maximum(busiest, 1e-6)) ** 4

    def steps(time: Array) -> Array:
        return jnp.float32(time) / jobs.unit

    def squashed(value: Array) -> Array:
        return value / (2 + jnp.abs(value))

    def over_resources(values: Array) -> Array:
        return reduce(jnp.add, values)

    spare_after = spare[:, None] + jobs.share
    bound = jnp.maximum(jnp.float32(path), jnp.float32(x.time) + busiest)
    longest = jnp.where(allowed, jobs.tail, 0).max()
    features = {
        "bound": bound * jobs.dilation,
        "work left": busiest * jobs.dilation,
        "tightness": squashed(steps(jnp.float32(x.time - path) + busiest)),
        "slack": squashed(steps(path - x.time - jobs.tail)),
        "slack among culprits": squashed(steps(longest - jobs.tail)),
        "time lost": squashed(steps(x.time - x.start)),
        "duration": steps(jobs.duration),
        "followers": squashed(jobs.followers),
        "work behind": squashed(jobs.behind * 10),
        "scarce demand": over_resources(jobs.share * scarcity[:, None]),
        "scarce idleness": over_resources(jnp.maximum(spare_after, 0) * scarcity[:, None]),
        "overload left": squashed(over_resources(jnp.maximum(-spare_after, 0))),
        "overload relieved": over_resources(
            jnp.minimum(jobs.share, jnp.maximum(-spare, 0)[:, None])
        ),
        "overload ended": jnp.float32(reduce(jnp.logical_and, jobs.demand >= x.over[:, None])),
    }
    reward = jnp.full(end.shape, -STEP_COST, jnp.float32)
    return Options(
        jnp.stack(jnp.broadcast_arrays(*(features[name] for name in FEATURES))),
        reward,
        jnp.zeros_like(allowed),
        allowed,
    )


class Repairs(NamedTuple):
    """A project as a `Problem`, with one start: the critical-path schedule."""

    jobs: Jobs
    mirrored: Jobs

    @staticmethod
    def of(project: Project) -> "Repairs":
        return Repairs(Jobs.of(project), Jobs.of(project, mirrored=True))

    def mirror(self) -> "Repairs":
        return Repairs(self.mirrored, self.jobs)

    @property
    def horizon(self) -> int:
        return 8 * len(self.jobs.duration)

    @property
    def starts(self) -> int:
        return 1

    def start(self, number: Array) -> RepairState:
        return first_overload(self.jobs, self.jobs.head, jnp.int32(0))

    def options(self, state: RepairState) -> Options:
        return options(self.jobs, state)

    def step(self, state: RepairState, action: Array) -> RepairState:
        return move(self.jobs, state, action)

    def payoff(self, state: RepairState) -> Array:
        """Minus the resource dilation factor, once the gaps are closed."""
        return -self.jobs.makespan(self.finish(state)) * self.jobs.dilation

    def finish(self, state: RepairState) -> Array:
        """Packs to the left and then to the right. The starts are those of `mirrored`."""
        return pack(self.mirrored, self.jobs.mirror(pack(self.jobs, state.start)))
