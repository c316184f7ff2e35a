"""Closing the gaps that repairs leave: each job in turn moves to the earliest time with room."""

from functools import reduce
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from envs_jax._xla.arrays import ALL, read
from envs_jax.scheduling.jobs import NEVER, Jobs


class Profile(NamedTuple):
    """Use changes only at time 0 and where a job ends, so the size of durations costs nothing."""

    time: Array  # i32[jobs], a placed job's end, or else 0; in no order
    free: Array  # i32[resources, jobs], from that time on


def pack(jobs: Jobs, priority: Array) -> Array:
    """The serial scheme. Lower priorities go first, and a job's is below its successors'.

    With a feasible schedule's starts as the priorities, no job starts later than it did.
    """
    index = jnp.arange(len(priority), dtype=jnp.int32)

    def place(_: Array, carry: tuple[Array, Array, Profile]) -> tuple[Array, Array, Profile]:
        start, waiting, profile = carry
        job = jnp.where(waiting == waiting.min(), index, NEVER).min()
        demand, duration = read(jobs.demand, ALL, job)[:, None], read(jobs.duration, job)
        time = _first_room(profile, demand, duration, read(start, job))
        end, this = time + duration, index == job
        after = jobs.capacity - jobs.use((waiting == NEVER) & jobs.running(start, end))
        free = profile.free - jnp.where((time <= profile.time) & (profile.time < end), demand, 0)
        profile = Profile(jnp.where(this, end, profile.time), jnp.where(this, after[:, None], free))
        return jobs.shift(start, job, time), jnp.where(this, NEVER, waiting), profile

    zeros, waiting = jnp.zeros_like(priority), jnp.where(jobs.duration > 0, priority, NEVER)
    empty = Profile(zeros, jobs.capacity[:, None] + zeros)
    return lax.fori_loop(jnp.int32(0), jobs.size, place, (zeros, waiting, empty))[0]


def _first_room(profile: Profile, demand: Array, duration: Array, earliest: Array) -> Array:
    full = reduce(jnp.logical_or, profile.free < demand)
    closed, open_ = jnp.where(full, profile.time, -1), jnp.where(full, NEVER, profile.time)

    def attempt(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        time = jnp.where(open_ > carry[1], open_, NEVER).min()
        return time, jnp.where(closed < time + duration, closed, -1).max()

    return lax.while_loop(lambda x: x[1] > x[0], attempt, (jnp.int32(-2), earliest - 1))[0]
