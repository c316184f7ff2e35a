"""Settings of the flat learners. Each kind builds its own network."""

from typing import Annotated

import jax
import jax.numpy as jnp
from jax import Array
from pydantic import Field

from envs_jax._config.settings import STATIC, NonNegative, Real, Settings
from envs_jax.interface import Spec
from hassle_jax.learning import lstm as rl_lstm
from hassle_jax.learning.advantage import Approximator, Level
from hassle_jax.learning.directed import DirectedSettings
from hassle_jax.learning.inputs import DistanceCode, Gains, unused_code
from hassle_jax.learning.layers import random_weights
from hassle_jax.learning.linear import Linear
from hassle_jax.learning.mlp import Mlp
from hassle_jax.learning.perception import PerceptionSettings


class FlatSettings(Settings):
    low: Level  # named like HASSLE's level that picks primitive actions
    distance_code: DistanceCode = "linear"
    gains: Gains
    initial_value: Real = Field(0.0, description="where the outputs start")

    def unused(self, spec: Spec) -> dict[str, str]:
        return super().unused(spec) | unused_code(spec)

    def network(self, key: Array, inputs: int, actions: int) -> Approximator:
        raise NotImplementedError


class HloInputs(PerceptionSettings):
    """Adds the perceived HLO to the inputs, as a one-hot code."""

    hlo_gain: Real = Field(1.0, description="factor on the HLO inputs")


class LinearSettings(FlatSettings):
    initial_spread: NonNegative = Field(
        0.01, description="output weights start within this of zero"
    )

    def network(self, key: Array, inputs: int, actions: int) -> Approximator:
        # The paper's linear network has no bias, so this one never learns.
        return self._output_layer(key, inputs, actions, bias_gain=0)

    def _output_layer(self, key: Array, inputs: int, actions: int, bias_gain: float) -> Linear:
        weights = random_weights(key, self.initial_spread, actions, inputs)
        bias = jnp.full(actions, self.initial_value, jnp.float32)
        return Linear.build(weights, jnp.zeros(inputs, jnp.float32), (bias,), bias_gain)


class MlpSettings(LinearSettings):
    hidden: Annotated[int, STATIC] = Field(15, ge=1, le=256, description="hidden tanh units")
    hidden_spread: NonNegative = Field(0.5, description="hidden weights start within this of zero")

    def network(self, key: Array, inputs: int, actions: int) -> Approximator:
        below, above = jax.random.split(key)
        weights = random_weights(below, self.hidden_spread, self.hidden, inputs + 1)
        top = self._output_layer(above, self.hidden, actions, bias_gain=1)
        return Mlp.build(weights, top)


class RecurrentSettings(FlatSettings):
    lstm: rl_lstm.LstmSettings
    directed: DirectedSettings

    def network(self, key: Array, inputs: int, actions: int) -> Approximator:
        learner, now = rl_lstm.init(key, self.lstm, inputs, actions, self.initial_value)
        return rl_lstm.Lstm(learner, now, jnp.float32(self.low.gamma * self.lstm.trace_decay))


class LinearHloSettings(HloInputs, LinearSettings):
    pass


class MlpHloSettings(HloInputs, MlpSettings):
    pass
