"""Three ways to make one repair: by a value function, at random, and by simulated annealing.

Each is given a uniform random number per job.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from envs_jax._xla.arrays import largest, select
from envs_jax.scheduling.jobs import Jobs
from envs_jax.scheduling.repair import RepairState, conflicting, move, options, utilisation
from hassle_jax.batch.interface import ValueFunction


class Episode(NamedTuple):
    """What holds throughout an episode."""

    noise_scale: Array  # f32[], random from 0 to 1; the first episode has 0
    progress: Array  # f32[], the share of the repairs that earlier episodes used


class Learned(NamedTuple):
    value_fn: ValueFunction
    temperature: Array  # in mean durations of makespan

    def repair(self, jobs: Jobs, x: RepairState, noise: Array, episode: Episode) -> RepairState:
        each = options(jobs, x)
        scale = self.temperature * episode.noise_scale**2 * jobs.unit * jobs.dilation
        return _move_best(jobs, x, each.allowed, self.value_fn.scores(each) + scale * noise)


class Random(NamedTuple):
    def repair(self, jobs: Jobs, x: RepairState, noise: Array, episode: Episode) -> RepairState:
        return _move_best(jobs, x, conflicting(jobs, x), noise)


class Annealing(NamedTuple):
    """A random repair that worsens the resource dilation factor may be taken back."""

    temperature: Array

    def repair(self, jobs: Jobs, x: RepairState, noise: Array, episode: Episode) -> RepairState:
        tried = Random().repair(jobs, x, noise, episode)
        worse = (utilisation(jobs, tried.start) - utilisation(jobs, x.start)) / jobs.unit
        spare = noise[-1]  # the last job is always padding
        return select(
            worse <= -self.temperature * 0.25**episode.progress * jnp.log(spare), tried, x
        )


RepairPolicy = Learned | Random | Annealing


def _move_best(jobs: Jobs, x: RepairState, allowed: Array, scores: Array) -> RepairState:
    return move(jobs, x, largest(jnp.where(allowed, scores, -jnp.inf))[1])
