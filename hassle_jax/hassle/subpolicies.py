"""The paper's linear subpolicies, section 2.3.

A linear subpolicy's inputs are the sensors and the command: two one-hot codes for (start, subgoal).
The command is fixed during an attempt, so that works on a copy of the weights that it can touch.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array

from envs_jax._xla.arrays import read, write
from envs_jax.interface import Observation, Outcome
from hassle_jax.common.agent import Mean, Metrics
from hassle_jax.learning import advantage
from hassle_jax.learning.attempt import Attempt
from hassle_jax.learning.inputs import Inputs
from hassle_jax.learning.layers import random_weights
from hassle_jax.learning.linear import Linear


class Step(NamedTuple):
    action: Array  # i32[]
    outcome: Outcome
    reward: Array  # f32[], the subpolicy's own


class Bank(NamedTuple):
    sensor: Array  # f32[subpolicies, actions, features]
    start: Array  # f32[subpolicies, hlos, actions], already multiplied by the command gain
    subgoal: Array  # likewise


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class LinearSubpolicies:
    level: advantage.Level
    inputs: Inputs
    command_gain: float
    initial_spread: float
    initial_command: float
    shape: tuple[int, int, int] = field(metadata={"static": True})  # subpolicies, HLOs, actions

    def frozen(self, greedy: bool) -> Self:
        return replace(self, level=self.level.frozen(greedy))

    def init(self, key: Array) -> tuple[Bank, Linear]:
        (count, hlos, actions), features = self.shape, self.inputs.size
        weights = random_weights(key, self.initial_spread, count, features + 2 * hlos, actions)
        sensor, start, subgoal = jnp.split(weights, [features, features + hlos], axis=1)
        bank = Bank(sensor.mT, start + self.initial_command, subgoal + self.initial_command)
        blank = Linear.build(bank.sensor[0], jnp.zeros(features, jnp.float32))
        return bank, self.load(bank, blank, Attempt.begin(*jnp.zeros(3, jnp.int32)))

    def observe(self, active: Linear, observation: Observation) -> Linear:
        return active._replace(inputs=self.inputs(observation.features))

    def load(self, bank: Bank, active: Linear, attempt: Attempt) -> Linear:
        i = attempt.subpolicy
        command = read(bank.start, i, attempt.start), read(bank.subgoal, i, attempt.subgoal)
        return Linear.build(read(bank.sensor, i), active.inputs, command, self.command_gain)

    def values(self, active: Linear, attempt: Attempt) -> Array:
        return active.outputs

    def learn(self, active: Linear, attempt: Attempt, step: Step) -> tuple[Linear, Metrics]:
        """Equation 5. Any change of HLO is terminal."""
        inputs = self.inputs(step.outcome.observation.features)
        trained, error = advantage.learn(
            self.level, active, step.action, step.reward, inputs, terminal=attempt.moved
        )
        return trained, {"td_error": Mean(jnp.abs(error))}

    def store(self, active: Linear) -> Linear:
        return active

    def save(self, bank: Bank, active: Linear, attempt: Attempt) -> Bank:
        i, (start, subgoal) = attempt.subpolicy, active.biases
        return Bank(
            write(bank.sensor, i, value=active.weights),
            write(bank.start, i, attempt.start, value=start),
            write(bank.subgoal, i, attempt.subgoal, value=subgoal),
        )
