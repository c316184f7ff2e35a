"""The agent of the `tuned` preset. docs/tuned.md explains what it adds to HASSLE, and why."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from envs_jax._xla.arrays import read
from envs_jax.interface import Outcome
from hassle_jax.common.agent import Metrics
from hassle_jax.common.naming import stored_as
from hassle_jax.hassle_tuned.perception import Percept, PlacePerception
from hassle_jax.hassle_tuned.rewards import RewardScale
from hassle_jax.hassle_tuned.search import SearchSettings, Walk
from hassle_jax.hassle_tuned.tiles import Step
from hassle_jax.learning import capabilities
from hassle_jax.learning.advantage import state_value
from hassle_jax.learning.aravq import GOAL_HLO
from hassle_jax.learning.attempt import Attempt
from hassle_jax.learning.exploration import boltzmann
from hassle_jax.learning.high_level import Choice
from hassle_jax.learning.subgoal_agent import OptionNoise, Params, StepNoise, SubgoalAgent


@stored_as(reward_scale="gauge")
class Carry(NamedTuple):
    percept: Percept
    context: Any  # the high level's view of the episode so far
    values: Array | None  # f32[hlos], A(start, .), unless the high level is the graph
    attempt: Attempt
    active: Any  # the subpolicies' table
    temperature: Array  # f32[], the low level's during this attempt
    walk: Walk
    reward_scale: RewardScale | None


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class TunedHassle(SubgoalAgent):
    perception: PlacePerception
    search: SearchSettings
    step_gamma: float
    any_reward: bool = field(metadata={"static": True})
    has_graph: bool = field(metadata={"static": True})  # whether the high level is a `Graph`

    def begin_option(self, params: Params, carry: Carry, time: Array, noise: OptionNoise) -> Carry:
        """As in HASSLE. If the subgoal was never reached from here, the attempt is a search."""
        percept, last = carry.percept, carry.attempt
        start = last.landing(percept.hlo)
        choice = self.high.choose(params.high, carry.context, last, percept, time, noise.subgoal)
        if percept.radius is not None:  # the graph may ask for a split
            percept = percept._replace(radius=choice.context.pending.radius)
        capable = read(params.capabilities, start, choice.subgoal)
        subpolicy = boltzmann(capable, self.capability.temperature, noise.subpolicy)
        attempt = Attempt.begin(start, choice.subgoal, subpolicy, timed=self.has_graph)
        return Carry(
            percept,
            choice.context,
            choice.values,
            attempt,
            self.low.load(params.subpolicies, carry.active, attempt),
            self.exploration.schedule(time),
            carry.walk._replace(on=state_value(capable) == 0),
            carry.reward_scale,
        )

    def act(self, carry: Carry, noise: StepNoise) -> Array:
        values = self.low.values(carry.active, carry.attempt)
        own = self.exploration.choose(values, carry.temperature, noise.action)
        return jnp.where(carry.walk.on, carry.walk.act(self.search, noise.action), own)

    def learn(
        self, carry: Carry, action: Array, outcome: Outcome, noise: StepNoise
    ) -> tuple[Carry, Array, Metrics]:
        percept, seen = self.perception.perceive(carry.percept, outcome, noise.confusion)
        seen = self.perception.believe(seen, carry.percept, carry.attempt)
        scale, reward, penalty = carry.reward_scale, outcome.reward, jnp.float32(0)
        if scale:
            scale, reward = scale.read(reward, outcome.terminated, self.step_gamma)
            seen = jnp.where(scale.stands_out(reward), GOAL_HLO, seen)
            penalty = scale.penalty(reward)
            # The graph suits rewards of any size. Other high levels expect the paper's.
            reward = reward if self.has_graph else scale.rescaled(reward)
        walk = carry.walk.after_step(action, jnp.any(percept.place != carry.percept.place))
        attempt = carry.attempt.after_step(seen, reward, self.step_gamma)
        ended = attempt.moved | (attempt.duration >= self.timeout)
        step = Step(action, outcome, penalty, walk.on, last=ended | outcome.truncated)
        active, metrics = self.low.learn(carry.active, attempt, step)
        after = carry._replace(percept=percept, attempt=attempt, active=active)
        after = after._replace(walk=walk, reward_scale=scale)
        return after, ended, metrics | self._step_metrics(carry)

    def end_option(self, params: Params, carry: Carry, ended: Array) -> tuple[Params, Metrics]:
        attempt, choice = carry.attempt, Choice(carry.context, carry.values, carry.attempt.subgoal)
        return Params(
            self.high.learn(params.high, choice, attempt, carry.percept, ended),
            capabilities.learn(self.capability, params.capabilities, attempt, ended),
            self.low.save(params.subpolicies, carry.active, attempt),
        ), self._attempt_metrics(carry)

    def init(self, key: Array) -> tuple[Params, Carry]:
        params, (context, values, goal), active = self._init_parts(key)
        attempt = Attempt.begin(goal, goal, jnp.int32(0), timed=self.has_graph)
        scale = RewardScale.init() if self.any_reward else None
        percept, zero = self.perception.init(), jnp.float32(0)
        return params, Carry(percept, context, values, attempt, active, zero, Walk.init(), scale)

    def inherit(self, new: tuple[Params, Carry], old: tuple[Params, Carry]) -> tuple[Params, Carry]:
        params, carry = super().inherit(new, old)
        return params, carry._replace(reward_scale=old[1].reward_scale)

    def store(self, carry: Carry) -> Carry:
        return super().store(carry._replace(percept=self.perception.store(carry.percept)))

    def _step_metrics(self, carry: Carry) -> Metrics:
        metrics = super()._step_metrics(carry)
        if "entropy" in metrics:  # in a search, the subpolicy does not act
            metrics["entropy"] = metrics["entropy"]._replace(counts=~carry.walk.on)
        return metrics
