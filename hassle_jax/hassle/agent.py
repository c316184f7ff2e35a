"""HASSLE: Hierarchical Assignment of Subgoals to Subpolicies LEarning."""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from envs_jax.arrays import read
from envs_jax.interface import Observation, Outcome, Spec
from envs_jax.noise import Sampler, gumbel, mishap
from hassle_jax.hassle import aravq, capabilities, high_level, subpolicies
from hassle_jax.hassle.attempt import Attempt
from hassle_jax.hassle.settings import HassleSettings
from hassle_jax.learning.exploration import boltzmann, temperature_at
from hassle_jax.learning.linear import Linear

CONFUSION_BITS = 16
NO_CONFUSION = 2**CONFUSION_BITS


class Memory(NamedTuple):
    high: Array  # f32[hlos, hlos]
    capabilities: Array  # f32[hlos, hlos, subpolicies]
    subpolicies: subpolicies.Subpolicies


class Work(NamedTuple):
    codebook: aravq.Codebook
    hlo: Array  # i32[], the true HLO
    attempt: Attempt
    active: Linear  # the attempt's subpolicy
    temperature: Array  # f32[], the low level's during this attempt


class OpenNoise(NamedTuple):
    subgoal: Array  # f32[hlos], Gumbel
    subpolicy: Array  # f32[subpolicies], Gumbel


class StepNoise(NamedTuple):
    action: Array  # f32[actions], Gumbel
    confusion: Array  # i32[], picks the HLO that is perceived; NO_CONFUSION leaves the true one


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Hassle:
    """The agent. A stretch of the agent interface is one attempt at a subgoal."""

    settings: HassleSettings
    gains: Array | np.ndarray  # f32[features]
    actions: int = field(metadata={"static": True})
    place_size: int = field(metadata={"static": True})

    @classmethod
    def build(cls, settings: HassleSettings, spec: Spec) -> Self:
        groups = spec.feature_groups
        gains = np.repeat([settings.gains.get(name, 1) for name in groups], list(groups.values()))
        return cls(settings, gains.astype(np.float32), spec.actions, spec.place_size)

    @property
    def open_noise(self) -> Sampler:
        hlos, subpolicies = self.settings.hlos, self.settings.subpolicies
        return Sampler(hlos + subpolicies, lambda w: OpenNoise(*jnp.split(gumbel(w), [hlos])))

    @property
    def step_noise(self) -> Sampler:
        chance = self.settings.hlo_noise
        return Sampler(
            self.actions + 1, lambda w: StepNoise(gumbel(w[1:]), mishap(w[0], chance, NO_CONFUSION))
        )

    def init(self, key: Array) -> tuple[Memory, Work]:
        s, features = self.settings, len(self.gains)
        bank = subpolicies.init(
            key, s.subpolicies, s.hlos, self.actions, features, s.initial_spread, s.initial_command
        )
        memory = Memory(
            high=jnp.full((s.hlos, s.hlos), s.initial_high, jnp.float32),
            capabilities=jnp.zeros((s.hlos, s.hlos, s.subpolicies), jnp.float32),
            subpolicies=bank,
        )
        zero = jnp.int32(0)
        attempt = Attempt(zero, zero, zero, zero, zero, jnp.float32(0))
        active = subpolicies.check_out(
            bank, attempt, s.command_gain, jnp.zeros(features, jnp.float32)
        )
        return memory, Work(
            aravq.init(s.hlos, self.place_size), zero, attempt, active, jnp.float32(0)
        )

    def begin_episode(self, work: Work, observation: Observation) -> Work:
        codebook, hlo = aravq.classify(
            work.codebook, observation.place, self.settings.delta, at_goal=False
        )
        active = work.active._replace(inputs=self.gains * observation.features)
        return Work(codebook, hlo, work.attempt._replace(seen=hlo), active, work.temperature)

    def open(self, memory: Memory, work: Work, time: Array, noise: OpenNoise) -> Work:
        """The high level picks a subgoal, and the C-values pick a subpolicy to reach it."""
        s, start = self.settings, work.attempt.seen
        values = high_level.offered(memory.high, start, work.codebook.size)
        subgoal = boltzmann(values, temperature_at(s.high, time), noise.subgoal)
        values = read(memory.capabilities, start, subgoal)
        subpolicy = boltzmann(values, s.capability.temperature, noise.subpolicy)
        attempt = Attempt(start, subgoal, subpolicy, start, jnp.int32(0), jnp.float32(0))
        active = subpolicies.check_out(
            memory.subpolicies, attempt, s.command_gain, work.active.inputs
        )
        return Work(work.codebook, work.hlo, attempt, active, temperature_at(s.low, time))

    def act(self, work: Work, noise: StepNoise) -> Array:
        return boltzmann(work.active.outputs, work.temperature, noise.action)

    def learn(
        self, work: Work, action: Array, outcome: Outcome, noise: StepNoise
    ) -> tuple[Work, Array]:
        """Perceives the new HLO and trains the active subpolicy."""
        s, observation = self.settings, outcome.observation
        codebook, hlo = aravq.classify(
            work.codebook, observation.place, s.delta, outcome.terminated
        )
        attempt = work.attempt._replace(
            seen=self._perceive(hlo, work.hlo, codebook.size, noise.confusion),
            duration=work.attempt.duration + 1,
            reward=work.attempt.reward + outcome.reward,
        )
        inputs = self.gains * observation.features
        active = subpolicies.learn(s.low, work.active, action, inputs, attempt)
        ended = attempt.moved | (attempt.duration >= s.subpolicy_timeout)
        return Work(codebook, hlo, attempt, active, work.temperature), ended

    def close(self, memory: Memory, work: Work, ended: Array) -> Memory:
        """The high level and the C-values learn from the attempt."""
        s, attempt = self.settings, work.attempt
        return Memory(
            high_level.learn(s.high, memory.high, attempt, work.codebook.size, ended),
            capabilities.learn(s.capability, memory.capabilities, attempt, ended),
            subpolicies.check_in(memory.subpolicies, attempt, work.active),
        )

    def _perceive(self, hlo: Array, previous: Array, allocated: Array, confusion: Array) -> Array:
        """With a small chance, swaps the HLO for any allocated one. The goal is never confused."""
        confused = (confusion < NO_CONFUSION) & (hlo != aravq.GOAL_HLO)
        if self.settings.hlo_noise_mode == "on_change":
            confused &= hlo != previous
        return jnp.where(confused, 1 + (confusion * (allocated - 1) >> CONFUSION_BITS), hlo)
