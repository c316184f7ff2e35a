"""Advantage learning (Harmon and Baird, 1996), the rule that every level of HASSLE uses."""

from typing import Annotated, Protocol, Self, TypeVar

import jax.numpy as jnp
from jax import Array
from pydantic import Field

from envs_jax._config.settings import Fraction, NonNegative, Positive, Settings
from envs_jax._xla.arrays import largest, read
from envs_jax.interface import Spec

COLD = 1e-30  # the lowest temperature


class Level(Settings):
    """How one Advantage learner learns and explores."""

    alpha: NonNegative = Field(description="learning rate")
    gamma: Fraction = Field(description="discount")
    kappa: Annotated[Positive, Field(le=1)] = Field(
        description="1 gives Q-learning; less widens the gaps between actions"
    )
    temperature: Positive = Field(description="Boltzmann temperature, once cooled")
    heat: Positive = Field(
        1.0, description="factor on the temperature at step 0; unless it is 1, see cooling_steps"
    )
    cooling_steps: Positive = Field(
        500_000.0, description="steps over which that factor falls to 1"
    )

    def unused(self, spec: Spec) -> dict[str, str]:
        return {"cooling_steps": "the heat beside it is 1"} if self.heat == 1 else {}

    def frozen(self, greedy: bool) -> "Level":
        temperature = COLD if greedy else self.temperature
        return self.model_copy(update={"alpha": 0.0, "temperature": temperature, "heat": 1.0})


class Approximator(Protocol):
    """Weights, with their outputs on the inputs that they saw last."""

    @property
    def outputs(self) -> Array: ...

    def start(self, inputs: Array) -> Self:
        """The same weights on an episode's first inputs."""

    def forward(self, inputs: Array) -> Self:
        """The same weights on the next inputs."""

    def ascend(self, output: Array, step: Array, ahead: Self) -> Self:
        """Adds `step` times the gradient of one output, then evaluates the inputs of `ahead`.

        `ahead` must hold the same weights as `self`.
        """


Net = TypeVar("Net", bound=Approximator)


def state_value(advantages: Array) -> Array:
    """V(o) = max A(o, .)"""
    value, _ = largest(advantages)
    return value


def td_error(level: Level, chosen: Array, value: Array, reward: Array, next_value: Array) -> Array:
    """The bracket of equations 1 and 5, for A(o, a), V(o), r and V(o')."""
    scale = 1 / level.kappa  # leaves the loop, which a division would not
    return value + (reward + level.gamma * next_value - value) * scale - chosen


def learn(
    level: Level, net: Net, action: Array, reward: Array, next_inputs: Array, terminal: Array
) -> tuple[Net, Array]:
    """Equation 5. Returns the trained network, evaluated on `next_inputs`, and the TD error."""
    ahead = net.forward(next_inputs)
    next_value = jnp.where(terminal, 0, state_value(ahead.outputs))
    error = td_error(level, read(net.outputs, action), state_value(net.outputs), reward, next_value)
    return net.ascend(action, level.alpha * error, ahead), error
