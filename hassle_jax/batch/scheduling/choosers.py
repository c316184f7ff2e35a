"""Three ways to make one repair: by a learned guide, at random, and by simulated annealing.

Each is given a uniform random number per job.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from envs_jax._xla.arrays import largest, select
from envs_jax.scheduling.jobs import Jobs
from envs_jax.scheduling.repair import Draft, culprits, move, options, utilisation
from hassle_jax.batch.interface import Guide


class Stage(NamedTuple):
    """What holds throughout an episode."""

    daring: Array  # f32[], random from 0 to 1; the first episode has 0
    spent: Array  # f32[], the share of the repairs that earlier episodes used


class Learned(NamedTuple):
    guide: Guide
    temperature: Array  # in mean durations of makespan

    def repair(self, jobs: Jobs, x: Draft, noise: Array, stage: Stage) -> Draft:
        each = options(jobs, x)
        scale = self.temperature * stage.daring**2 * jobs.unit * jobs.dilation
        return _move_best(jobs, x, each.allowed, self.guide.scores(each) + scale * noise)


class Random(NamedTuple):
    def repair(self, jobs: Jobs, x: Draft, noise: Array, stage: Stage) -> Draft:
        return _move_best(jobs, x, culprits(jobs, x), noise)


class Annealing(NamedTuple):
    """A random repair that worsens the resource dilation factor may be taken back."""

    temperature: Array

    def repair(self, jobs: Jobs, x: Draft, noise: Array, stage: Stage) -> Draft:
        tried = Random().repair(jobs, x, noise, stage)
        worse = (utilisation(jobs, tried.start) - utilisation(jobs, x.start)) / jobs.unit
        spare = noise[-1]  # the last job is always padding
        return select(worse <= -self.temperature * 0.25**stage.spent * jnp.log(spare), tried, x)


Chooser = Learned | Random | Annealing


def _move_best(jobs: Jobs, x: Draft, allowed: Array, scores: Array) -> Draft:
    return move(jobs, x, largest(jnp.where(allowed, scores, -jnp.inf))[1])
