"""A linear function approximator."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from envs_jax._xla.arrays import add
from hassle_jax.learning.layers import apply, one_hot


class Linear(NamedTuple):
    """outputs = weights . inputs + the sum of the biases.

    A bias is the weight of an input that stays at `bias_gain`, stored multiplied by that gain.
    """

    weights: Array  # f32[outputs, inputs]
    biases: tuple[Array, ...]  # each f32[outputs]
    bias_gain: Array  # f32[]
    inputs: Array  # f32[inputs]
    outputs: Array  # f32[outputs]

    @staticmethod
    def build(
        weights: Array, inputs: Array, biases: tuple[Array, ...] = (), bias_gain: ArrayLike = 1.0
    ) -> "Linear":
        return Linear(weights, biases, jnp.float32(bias_gain), inputs, weights[:, 0]).forward(
            inputs
        )

    def start(self, inputs: Array) -> "Linear":
        return self.forward(inputs)

    def forward(self, inputs: Array) -> "Linear":
        outputs = apply(self.weights, inputs)
        return self._replace(inputs=inputs, outputs=sum(self.biases, outputs))

    def ascend(self, output: Array, step: Array, ahead: "Linear") -> "Linear":
        """The gradient of an output is the input itself."""
        steps = one_hot(output, len(self.outputs), step)
        square = self.bias_gain * self.bias_gain
        # The update moves one output ahead by step * (x . x'), which saves a second pass.
        overlap = (self.inputs * ahead.inputs).sum() + len(self.biases) * square
        return ahead._replace(
            weights=add(self.weights, output, value=step * self.inputs),
            biases=tuple(bias + steps * square for bias in self.biases),
            outputs=ahead.outputs + steps * overlap,
        )
