"""Perception that also keeps the place: in a learned metric, with splitting, or by regions."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from envs_jax.interface import Observation, Outcome
from hassle_jax.common.naming import stored_as
from hassle_jax.hassle_tuned.codebook import WideCodebook
from hassle_jax.hassle_tuned.metric import Metric
from hassle_jax.learning import aravq
from hassle_jax.learning.aravq import GOAL_HLO
from hassle_jax.learning.attempt import Attempt
from hassle_jax.learning.perception import Perception


@stored_as(abstraction="codebook", seen="sighted")
class Percept(NamedTuple):
    """A mechanism that is switched off holds None."""

    abstraction: Any  # its state
    hlo: Array  # i32[], the true HLO
    place: Array  # f32[place_size], rounded
    metric: Metric | None = None
    radius: Array | None = None  # f32[], factor on delta for the next place; below 1 it splits
    seen: Array | None = None  # i32[], the HLO with its noise


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class PlacePerception(Perception):
    """Adds the rounded place and confirmation to any `Abstraction`."""

    place_size: int = field(metadata={"static": True})
    confirms: bool = field(metadata={"static": True})

    def init(self) -> Percept:
        goal, place = jnp.int32(GOAL_HLO), jnp.zeros(self.place_size, jnp.float32)
        seen = goal if self.confirms or self.noise_lasts else None
        return Percept(self.abstraction.init(), goal, place, seen=seen)

    def store(self, percept: Percept) -> Percept:
        """See `Agent.store`."""
        return percept

    def believe(self, seen: Array, last: Percept, attempt: Attempt) -> Array:
        """With confirmation, an HLO that was not expected must be seen twice in a row."""
        if not self.confirms:
            return seen
        expected = (seen == attempt.subgoal) | (seen == GOAL_HLO)
        return jnp.where(expected | (seen == last.seen), seen, attempt.start)

    def _classify(self, last: Percept, observation: Observation, at_goal: ArrayLike) -> Percept:
        now: Percept = super()._classify(last, observation, at_goal)
        return now._replace(place=jnp.round(observation.place))


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class AravqPerception(PlacePerception):
    """For `Aravq`, which may measure in a learned metric, and split HLOs on request."""

    learns_metric: bool = field(metadata={"static": True})
    splits: bool = field(metadata={"static": True})

    def init(self) -> Percept:
        percept = super().init()._replace(radius=jnp.float32(1) if self.splits else None)
        if not self.learns_metric:
            return percept
        book = WideCodebook.init(*self.abstraction.shape)
        return percept._replace(abstraction=book, metric=Metric.init(self.place_size))

    def _classify(self, last: Percept, observation: Observation, at_goal: ArrayLike) -> Percept:
        place, delta = observation.place, jnp.float32(self.abstraction.delta)
        now = last._replace(place=jnp.round(place))
        if last.radius is not None:
            delta, now = delta * last.radius, now._replace(radius=jnp.float32(1))
        if now.metric:
            place, delta = now.metric.embed(now.place), jnp.where(now.metric.ready, delta, jnp.inf)
        book, hlo = aravq.classify(last.abstraction, place, delta, at_goal)
        return now._replace(abstraction=book, hlo=hlo)

    def _after_step(self, last: Percept, outcome: Outcome) -> Percept:
        now: Percept = super()._after_step(last, outcome)
        return now._replace(metric=now.metric and now.metric.learn(now.place - last.place))


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class RegionPerception(PlacePerception):
    """For `RegionGrowing`. Regions grow along steps, and not at the start of an episode."""

    def store(self, percept: Percept) -> Percept:
        return percept._replace(abstraction=percept.abstraction.store())

    def _after_step(self, last: Percept, outcome: Outcome) -> Percept:
        rules, place = self.abstraction, jnp.round(outcome.observation.place)
        grows = jnp.any(place != last.place) & ~outcome.terminated & rules.grows
        regions, hlo = last.abstraction.enter(place, last.hlo, rules.radius, rules.hlos, grows)
        hlo = jnp.where(outcome.terminated, GOAL_HLO, hlo)
        return last._replace(abstraction=regions, hlo=hlo, place=place)
