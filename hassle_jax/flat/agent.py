"""One Advantage learner that picks primitive actions, section 3.1 of the HASSLE paper."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array

from envs_jax.interface import Observation, Outcome, Spec
from envs_jax.noise import NO_NOISE, Sampler, gumbel
from hassle_jax.common.agent import Mean, Metrics
from hassle_jax.flat.settings import FlatSettings, HloInputs, RecurrentSettings
from hassle_jax.learning import advantage, directed
from hassle_jax.learning.exploration import boltzmann, entropy, temperature_at
from hassle_jax.learning.inputs import Inputs
from hassle_jax.learning.layers import one_hot
from hassle_jax.learning.mlp import Mlp
from hassle_jax.learning.perception import Percept, Perception, count_hlos

OPTION_STEPS = 1000  # steps between two updates of the temperature


class Carry(NamedTuple):
    net: advantage.Approximator
    percept: Percept | None
    temperature: Array  # f32[]
    steps: Array  # i32[], of this option
    explorer: Mlp | None  # RL-LSTM's network for directed exploration


class StepNoise(NamedTuple):
    action: Array  # f32[actions], Gumbel
    confusion: Array | None  # i32[]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Flat:
    """The agent. Every step touches all of its weights, so it has no separate memory."""

    settings: FlatSettings
    perception: Perception | None
    inputs: Inputs
    actions: int = field(metadata={"static": True})

    @classmethod
    def build(cls, s: FlatSettings, spec: Spec) -> Self:
        inputs = Inputs.build(s.gains, s.distance_code, spec)
        if not isinstance(s, HloInputs):
            return cls(s, None, inputs, spec.actions)
        perception = Perception(s.build_abstraction(spec, s.hlos), s.hlo_noise, s.hlo_noise_mode)
        return cls(s, perception, inputs.extended(s.hlos, s.hlo_gain), spec.actions)

    @property
    def option_noise(self) -> Sampler:
        return NO_NOISE

    @property
    def step_noise(self) -> Sampler:
        sees = self.perception
        return Sampler(
            self.actions + 1, lambda w: StepNoise(gumbel(w[1:]), sees.draw(w[0]) if sees else None)
        )

    def frozen(self, greedy: bool) -> Self:
        s = self.settings
        settings = s.model_copy(update={"low": s.low.frozen(greedy)})
        if isinstance(s, RecurrentSettings):
            settings = settings.model_copy(update={"directed": s.directed.frozen(greedy)})
        perception = self.perception.frozen() if self.perception else None
        return replace(self, settings=settings, perception=perception)

    def init(self, key: Array) -> tuple[None, Carry]:
        s, explorer = self.settings, None
        net = s.network(key, self.inputs.size, self.actions)
        if isinstance(s, RecurrentSettings):
            explorer = directed.init(jax.random.fold_in(key, 2**31), s.directed, self.inputs.size)
        percept = self.perception.init() if self.perception else None
        return None, Carry(net, percept, jnp.float32(0), jnp.int32(0), explorer)

    def begin_episode(self, carry: Carry, observation: Observation) -> Carry:
        percept, seen = carry.percept, None
        if self.perception and percept:
            percept = self.perception.locate(percept, observation)
            seen = percept.hlo
        inputs = self._inputs(observation, seen)
        explorer = carry.explorer and carry.explorer.start(inputs)
        return carry._replace(net=carry.net.start(inputs), percept=percept, explorer=explorer)

    def begin_option(self, params: None, carry: Carry, time: Array, noise: None) -> Carry:
        return carry._replace(
            temperature=temperature_at(self.settings.low, time), steps=jnp.int32(0)
        )

    def act(self, carry: Carry, noise: StepNoise) -> Array:
        return boltzmann(carry.net.outputs, self._temperature(carry), noise.action)

    def learn(
        self, carry: Carry, action: Array, outcome: Outcome, noise: StepNoise
    ) -> tuple[Carry, Array, Metrics]:
        s, percept, seen, explorer = self.settings, carry.percept, None, carry.explorer
        if self.perception and percept and noise.confusion is not None:
            percept, seen = self.perception.perceive(percept, outcome, noise.confusion)
        inputs, terminal = self._inputs(outcome.observation, seen), outcome.terminated
        net, error = advantage.learn(s.low, carry.net, action, outcome.reward, inputs, terminal)
        if isinstance(s, RecurrentSettings) and explorer:
            explorer = directed.learn(s.directed, explorer, error, inputs, terminal)
        after = Carry(net, percept, carry.temperature, carry.steps + 1, explorer)
        metrics = {"td_error": Mean(jnp.abs(error))}
        metrics["entropy"] = Mean(entropy(carry.net.outputs, self._temperature(carry)))
        if percept:
            metrics["hlos"] = Mean(count_hlos(percept))
        return after, after.steps >= OPTION_STEPS, metrics

    def store(self, carry: Carry) -> Carry:
        return carry

    def end_option(self, params: None, carry: Carry, ended: Array) -> tuple[None, Metrics]:
        return None, {}

    def _temperature(self, carry: Carry) -> Array:
        s = self.settings
        if isinstance(s, RecurrentSettings) and carry.explorer:
            return carry.temperature + directed.temperature(s.directed, carry.explorer)
        return carry.temperature

    def _inputs(self, observation: Observation, hlo: Array | None) -> Array:
        features = observation.features
        if hlo is not None:
            features = jnp.concatenate([features, one_hot(hlo, self.inputs.size - len(features))])
        return self.inputs(features)
