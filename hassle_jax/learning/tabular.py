"""The rates and the exploration of Dietterich's tabular learners."""

from typing import Self

import jax.numpy as jnp
from jax import Array
from pydantic import Field

from envs_jax._config.settings import Fraction, NonNegative, Positive, Real, Settings
from hassle_jax.learning.advantage import COLD


class Tabular(Settings):
    alpha: Fraction = Field(description="learning rate")
    alpha_decay: NonNegative = Field(
        0.0, description="a value's rate is alpha / (1 + this times its updates so far)"
    )
    gamma: Fraction = Field(1.0, description="discount")
    initial_value: Real = Field(0.123, description="where every value starts")
    temperature: Positive = Field(50.0, description="Boltzmann temperature at the start")
    cooling: Fraction = Field(description="factor on it each time that a goal is reached")
    least_temperature: Positive = Field(1e-6, description="where the cooling stops")

    def rate(self, visits: Array) -> Array:
        return self.alpha / (1 + self.alpha_decay * visits)

    def cooled(self, factor: Array) -> Array:
        return jnp.maximum(self.temperature * factor, self.least_temperature)

    def frozen(self, greedy: bool) -> Self:
        """An agent with a rate of 0 does not cool either."""
        cold = {"temperature": COLD, "least_temperature": COLD} if greedy else {}
        return self.model_copy(update={"alpha": 0.0} | cold)
