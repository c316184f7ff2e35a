"""What the agent needs of its low-level policies, and the paper's linear ones, section 2.3.

A linear subpolicy's inputs are the sensors and the command: two one-hot codes for (start, subgoal).
The command is fixed during an attempt, so that works on a copy of the weights that it can touch.
"""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol, Self

import jax
import jax.numpy as jnp
from jax import Array

from envs_jax._xla.arrays import read, write
from envs_jax.interface import Observation
from hassle_jax.learning import advantage
from hassle_jax.learning.attempt import Attempt
from hassle_jax.learning.inputs import Inputs
from hassle_jax.learning.layers import random_weights
from hassle_jax.learning.linear import Linear


class Step(NamedTuple):
    action: Array  # i32[]
    observation: Observation  # after it
    harm: Array  # f32[], see `rewards.Gauge`
    searching: Array  # the action was not the subpolicy's
    last: Array  # bool[], of its attempt


class Subpolicies(Protocol):
    """A `bank` is part of the agent's memory, and what is `active` is part of its work."""

    def frozen(self, greedy: bool) -> "Subpolicies": ...

    def init(self, key: Array) -> tuple[Any, Any]:
        """Returns `(bank, active)`."""

    def observe(self, active: Any, observation: Observation) -> Any: ...

    def check_out(self, bank: Any, active: Any, attempt: Attempt) -> Any: ...

    def values(self, active: Any, attempt: Attempt) -> Array:
        """A(o, .) for the last observation."""

    def learn(self, active: Any, attempt: Attempt, step: Step) -> Any: ...

    def store(self, active: Any) -> Any:
        """See `Agent.store`."""

    def check_in(self, bank: Any, active: Any, attempt: Attempt) -> Any: ...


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
        return bank, self.check_out(bank, blank, Attempt.begin(*jnp.zeros(3, jnp.int32)))

    def observe(self, active: Linear, observation: Observation) -> Linear:
        return active._replace(inputs=self.inputs(observation.features))

    def check_out(self, bank: Bank, active: Linear, attempt: Attempt) -> Linear:
        i = attempt.subpolicy
        command = read(bank.start, i, attempt.start), read(bank.subgoal, i, attempt.subgoal)
        return Linear.build(read(bank.sensor, i), active.inputs, command, self.command_gain)

    def values(self, active: Linear, attempt: Attempt) -> Array:
        return active.outputs

    def learn(self, active: Linear, attempt: Attempt, step: Step) -> Linear:
        """Equation 5, with a reward of 1 for the subgoal. Any change of HLO is terminal."""
        reward, inputs = jnp.float32(~attempt.missed), self.inputs(step.observation.features)
        trained, _ = advantage.learn(
            self.level, active, step.action, reward - step.harm, inputs, terminal=attempt.moved
        )
        return trained

    def store(self, active: Linear) -> Linear:
        return active

    def check_in(self, bank: Bank, active: Linear, attempt: Attempt) -> Bank:
        i, (start, subgoal) = attempt.subpolicy, active.biases
        return Bank(
            write(bank.sensor, i, value=active.weights),
            write(bank.start, i, attempt.start, value=start),
            write(bank.subgoal, i, attempt.subgoal, value=subgoal),
        )
