"""HASSLE: Hierarchical Assignment of Subgoals to Subpolicies LEarning."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from envs_jax.arrays import read
from envs_jax.interface import Observation, Outcome, Spec
from envs_jax.noise import Sampler, gumbel
from hassle_jax.hassle import capabilities, high_level, high_values, subpolicies
from hassle_jax.hassle.attempt import Attempt
from hassle_jax.hassle.perception import Percept, Perception
from hassle_jax.hassle.settings import HassleLstmSettings, HassleSettings
from hassle_jax.learning.advantage import state_value
from hassle_jax.learning.exploration import boltzmann, temperature_at
from hassle_jax.learning.inputs import per_feature
from hassle_jax.learning.linear import Linear


class Memory(NamedTuple):
    high: Any
    capabilities: Array  # f32[hlos, hlos, subpolicies]
    subpolicies: subpolicies.Subpolicies


class Work(NamedTuple):
    percept: Percept
    context: Any  # the high level's
    values: Array  # f32[hlos], A(start, .)
    attempt: Attempt
    active: Linear  # the attempt's subpolicy
    temperature: Array  # f32[], the low level's during this attempt


class OpenNoise(NamedTuple):
    subgoal: Array  # f32[hlos], Gumbel
    subpolicy: Array  # f32[subpolicies], Gumbel


class StepNoise(NamedTuple):
    action: Array  # f32[actions], Gumbel
    confusion: Array  # i32[]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Hassle:
    """The agent. A stretch of the agent interface is one attempt at a subgoal."""

    settings: HassleSettings
    perception: Perception
    high: high_level.HighLevel
    gains: Array | np.ndarray  # f32[features]
    actions: int = field(metadata={"static": True})

    @classmethod
    def build(cls, s: HassleSettings, spec: Spec) -> Self:
        high: high_level.HighLevel = high_values.Table(s.initial_high, s.hlos)
        if isinstance(s, HassleLstmSettings):
            high = high_values.Recurrent(s.initial_high, s.lstm, s.hlos)
        return cls(s, Perception.build(s, spec), high, per_feature(s.gains, spec), spec.actions)

    @property
    def open_noise(self) -> Sampler:
        hlos, subpolicies = self.settings.hlos, self.settings.subpolicies
        return Sampler(hlos + subpolicies, lambda w: OpenNoise(*jnp.split(gumbel(w), [hlos])))

    @property
    def step_noise(self) -> Sampler:
        return Sampler(
            self.actions + 1, lambda w: StepNoise(gumbel(w[1:]), self.perception.draw(w[0]))
        )

    def greedy(self) -> Self:
        s = self.settings
        parts = {
            "high": s.high.greedy(),
            "capability": s.capability.greedy(),
            "low": s.low.greedy(),
        }
        return replace(
            self, settings=s.model_copy(update=parts), perception=self.perception.frozen()
        )

    def init(self, key: Array) -> tuple[Memory, Work]:
        s, inputs = self.settings, jnp.zeros_like(self.gains)
        sizes = s.subpolicies, s.hlos, self.actions, len(inputs)
        bank = subpolicies.init(key, *sizes, s.initial_spread, s.initial_command)
        high, context = self.high.init(jax.random.fold_in(key, 2**31))
        memory = Memory(high, jnp.zeros((s.hlos, s.hlos, s.subpolicies), jnp.float32), bank)
        attempt = Attempt.begin(jnp.int32(0), jnp.int32(0), jnp.int32(0))
        active = subpolicies.check_out(bank, attempt, s.command_gain, inputs)
        values = jnp.zeros(s.hlos, jnp.float32)
        return memory, Work(
            self.perception.init(), context, values, attempt, active, jnp.float32(0)
        )

    def begin_episode(self, work: Work, observation: Observation) -> Work:
        percept = self.perception.locate(work.percept, observation)
        return work._replace(
            percept=percept,
            context=self.high.forget(work.context),
            attempt=work.attempt._replace(seen=percept.hlo),
            active=work.active._replace(inputs=self.gains * observation.features),
        )

    def open(self, memory: Memory, work: Work, time: Array, noise: OpenNoise) -> Work:
        """The high level picks a subgoal, and the C-values pick a subpolicy to reach it."""
        s, start = self.settings, work.attempt.seen
        context, values = self.high.look(memory.high, work.context, start)
        offered = high_level.offered(values, start, work.percept.allocated)
        offered -= state_value(offered)  # or rounding would break the first ties unevenly
        subgoal = boltzmann(offered, temperature_at(s.high, time), noise.subgoal)
        capable = read(memory.capabilities, start, subgoal)
        attempt = Attempt.begin(
            start, subgoal, boltzmann(capable, s.capability.temperature, noise.subpolicy)
        )
        active = subpolicies.check_out(
            memory.subpolicies, attempt, s.command_gain, work.active.inputs
        )
        return Work(work.percept, context, values, attempt, active, temperature_at(s.low, time))

    def act(self, work: Work, noise: StepNoise) -> Array:
        return boltzmann(work.active.outputs, work.temperature, noise.action)

    def learn(
        self, work: Work, action: Array, outcome: Outcome, noise: StepNoise
    ) -> tuple[Work, Array]:
        """Perceives the new HLO and trains the active subpolicy."""
        percept, seen = self.perception.perceive(work.percept, outcome, noise.confusion)
        attempt = work.attempt.after_step(seen, outcome.reward)
        inputs = self.gains * outcome.observation.features
        active = subpolicies.learn(self.settings.low, work.active, action, inputs, attempt)
        ended = attempt.moved | (attempt.duration >= self.settings.subpolicy_timeout)
        return work._replace(percept=percept, attempt=attempt, active=active), ended

    def close(self, memory: Memory, work: Work, ended: Array) -> Memory:
        """The high level and the C-values learn from the attempt."""
        s, attempt = self.settings, work.attempt
        _, ahead = self.high.look(memory.high, work.context, attempt.seen)
        lesson = high_level.lesson(s.high, work.values, ahead, attempt, work.percept.allocated)
        return Memory(
            self.high.update(memory.high, work.context, lesson, ended),
            capabilities.learn(s.capability, memory.capabilities, attempt, ended),
            subpolicies.check_in(memory.subpolicies, attempt, work.active),
        )
