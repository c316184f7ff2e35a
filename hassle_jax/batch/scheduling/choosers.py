"""Three ways to make one repair: by a learned guide, at random, and by simulated annealing."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from envs_jax._xla.arrays import largest, select
from envs_jax._xla.hashing import mix
from envs_jax.noise import uniform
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

    def repair(self, jobs: Jobs, x: Draft, word: Array, stage: Stage) -> Draft:
        each = options(jobs, x)
        noise = self.temperature * stage.daring**2 * jobs.unit * jobs.dilation * _noise(word, x)
        return _move_best(jobs, x, each.allowed, self.guide.scores(each) + noise)


class Random(NamedTuple):
    def repair(self, jobs: Jobs, x: Draft, word: Array, stage: Stage) -> Draft:
        return _move_best(jobs, x, culprits(jobs, x), _noise(word, x))


class Annealing(NamedTuple):
    """A random repair that worsens the resource dilation factor may be taken back."""

    temperature: Array

    def repair(self, jobs: Jobs, x: Draft, word: Array, stage: Stage) -> Draft:
        tried = Random().repair(jobs, x, word, stage)
        worse = (utilisation(jobs, tried.start) - utilisation(jobs, x.start)) / jobs.unit
        return select(
            worse <= -self.temperature * 0.25**stage.spent * jnp.log(uniform(mix(~word))), tried, x
        )


Chooser = Learned | Random | Annealing


def _move_best(jobs: Jobs, x: Draft, allowed: Array, scores: Array) -> Draft:
    return move(jobs, x, largest(jnp.where(allowed, scores, -jnp.inf))[1])


def _noise(word: Array, x: Draft) -> Array:
    return uniform(mix(mix(word + mix(jnp.arange(len(x.start), dtype=jnp.uint32)))))
