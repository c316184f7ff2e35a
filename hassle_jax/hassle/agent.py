"""HASSLE: Hierarchical Assignment of Subgoals to Subpolicies LEarning."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from envs_jax._xla.arrays import read
from envs_jax.interface import Outcome
from hassle_jax.common.agent import Metrics
from hassle_jax.hassle.subpolicies import Step
from hassle_jax.learning import capabilities
from hassle_jax.learning.attempt import Attempt
from hassle_jax.learning.exploration import boltzmann
from hassle_jax.learning.high_level import Choice
from hassle_jax.learning.perception import Percept
from hassle_jax.learning.subgoal_agent import OptionNoise, Params, StepNoise, SubgoalAgent


class Carry(NamedTuple):
    percept: Percept
    context: Any  # the high level's view of the episode so far
    values: Array | None  # f32[hlos], A(o_s, .)
    attempt: Attempt
    active: Any  # the attempt's subpolicy
    temperature: Array  # f32[], the low level's during this attempt


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Hassle(SubgoalAgent):
    def begin_option(self, params: Params, carry: Carry, time: Array, noise: OptionNoise) -> Carry:
        """The high level picks a subgoal (2.1), and the C-values pick a subpolicy for it (2.2)."""
        percept, last = carry.percept, carry.attempt
        choice = self.high.choose(params.high, carry.context, last, percept, time, noise.subgoal)
        capable = read(params.capabilities, last.seen, choice.subgoal)
        subpolicy = boltzmann(capable, self.capability.temperature, noise.subpolicy)
        attempt = Attempt.begin(last.seen, choice.subgoal, subpolicy)
        active = self.low.load(params.subpolicies, carry.active, attempt)
        temperature = self.exploration.schedule(time)
        return Carry(percept, choice.context, choice.values, attempt, active, temperature)

    def act(self, carry: Carry, noise: StepNoise) -> Array:
        values = self.low.values(carry.active, carry.attempt)
        return self.exploration.choose(values, carry.temperature, noise.action)

    def learn(
        self, carry: Carry, action: Array, outcome: Outcome, noise: StepNoise
    ) -> tuple[Carry, Array, Metrics]:
        """The attempt ends when the perceived HLO changes, or at its time-out."""
        percept, seen = self.perception.perceive(carry.percept, outcome, noise.confusion)
        attempt = carry.attempt.after_step(seen, outcome.reward)
        ended = attempt.moved | (attempt.duration >= self.timeout)
        # Equation 5 (learning/advantage.py): the reward is 1 at the subgoal, and 0 elsewhere.
        step = Step(action, outcome, reward=jnp.float32(seen == attempt.subgoal))
        active, metrics = self.low.learn(carry.active, attempt, step)
        after = carry._replace(percept=percept, attempt=attempt, active=active)
        return after, ended, metrics | self._step_metrics(carry)

    def end_option(self, params: Params, carry: Carry, ended: Array) -> tuple[Params, Metrics]:
        attempt, choice = carry.attempt, Choice(carry.context, carry.values, carry.attempt.subgoal)
        # Equations 1 and 2 (learning/high_level.py): A(o_s, o_r) learns, a missed o_g falls.
        high = self.high.learn(params.high, choice, attempt, carry.percept, ended)
        # Equations 3 and 4: C(o_s, o_r) rises, the more the sooner, and a missed C(o_s, o_g) falls.
        capable = capabilities.learn(self.capability, params.capabilities, attempt, ended)
        bank = self.low.save(params.subpolicies, carry.active, attempt)
        return Params(high, capable, bank), self._attempt_metrics(carry)

    def init(self, key: Array) -> tuple[Params, Carry]:
        params, (context, values, goal), active = self._init_parts(key)
        percept, attempt = self.perception.init(), Attempt.begin(goal, goal, jnp.int32(0))
        return params, Carry(percept, context, values, attempt, active, jnp.float32(0))
