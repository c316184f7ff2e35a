"""Directed exploration (Bakker, 2002): the temperature is high where values are still wrong.

A feedforward network without memory predicts the size of the TD error, plus its own discounted
next prediction. So the agent explores at and just before the observations that surprise it.
"""

from typing import Annotated, Self

import jax
import jax.numpy as jnp
from jax import Array
from pydantic import Field

from envs_jax._config.settings import STATIC, Fraction, NonNegative, Settings
from hassle_jax.learning.layers import random_weights
from hassle_jax.learning.linear import Linear
from hassle_jax.learning.mlp import Mlp


class DirectedSettings(Settings):
    hidden: Annotated[int, STATIC] = Field(6, ge=1, le=256, description="hidden tanh units")
    alpha: NonNegative = Field(description="learning rate")
    beta: Fraction = Field(description="discount of later TD errors")
    scale: NonNegative = Field(description="temperature that is added per unit of prediction")

    def frozen(self, greedy: bool) -> Self:
        return self.model_copy(update={"alpha": 0.0, "scale": 0.0 if greedy else self.scale})


def init(key: Array, s: DirectedSettings, inputs: int) -> Mlp:
    below, above = jax.random.split(key)
    zeros = jnp.zeros(s.hidden, jnp.float32)
    top = Linear.build(random_weights(above, 0.1, 1, s.hidden), zeros, (zeros[:1],))
    return Mlp.build(random_weights(below, 0.5, s.hidden, inputs + 1), top)


def temperature(s: DirectedSettings, net: Mlp) -> Array:
    return s.scale * jnp.maximum(net.outputs[0], 0)


def learn(
    s: DirectedSettings, net: Mlp, td_error: Array, next_inputs: Array, terminal: Array
) -> Mlp:
    """Returns the trained network, evaluated on `next_inputs`."""
    ahead = net.forward(next_inputs)
    target = jnp.abs(td_error) + jnp.where(terminal, 0, s.beta * ahead.outputs[0])
    return net.ascend(jnp.int32(0), s.alpha * (target - net.outputs[0]), ahead)
