"""A feedforward network with one hidden layer and linear outputs."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from envs_jax._xla.arrays import read
from hassle_jax.learning.layers import apply, widen, with_bias
from hassle_jax.learning.linear import Linear

WIDTH = 48  # LLVM leaves the update of shorter rows scalar, at three times the cost of this padding


class Mlp(NamedTuple):
    weights: Array  # f32[hidden, width]: for the inputs, then the bias, then zeros
    inputs: Array  # f32[inputs + 1]
    padded: Array  # f32[width], the same
    drive: Array  # f32[hidden], before the tanh
    top: Linear  # the output layer, evaluated on the hidden units

    @staticmethod
    def build(weights: Array, top: Linear) -> "Mlp":
        """`weights` is f32[hidden, inputs + 1], with the bias last."""
        wide = widen(weights, max(WIDTH, weights.shape[1]))
        return Mlp(wide, 0 * weights[0], 0 * wide[0], 0 * weights[:, 0], top)

    @property
    def outputs(self) -> Array:
        return self.top.outputs

    def start(self, inputs: Array) -> "Mlp":
        return self.forward(inputs)

    def forward(self, inputs: Array) -> "Mlp":
        inputs = with_bias(inputs)
        drive = apply(self.weights, inputs)
        padded = widen(inputs, len(self.padded))
        return Mlp(self.weights, inputs, padded, drive, self.top.forward(jnp.tanh(drive)))

    def ascend(self, output: Array, step: Array, ahead: "Mlp") -> "Mlp":
        """Backpropagation."""
        hidden = self.top.inputs
        delta = step * read(self.top.weights, output) * (1 - hidden * hidden)
        # As in a linear network, the update moves the drive ahead by delta * (x . x').
        drive = ahead.drive + delta * (self.inputs * ahead.inputs).sum()
        top = self.top.ascend(output, step, ahead.top).forward(jnp.tanh(drive))
        return ahead._replace(
            weights=self.weights + jnp.outer(delta, self.padded), drive=drive, top=top
        )
