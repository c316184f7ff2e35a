"""A neural network, trained on J by Adam."""

from functools import partial
from typing import Annotated, Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array, lax
from pydantic import Field

from hassle_jax.batch.fitters.squares import LeastSquares
from hassle_jax.batch.interface import NO_ROW, Batch, Errors
from hassle_jax.batch.perceptron import Perceptron

MINIBATCH = 128


class Network(LeastSquares):
    hidden: Annotated[int, Field(ge=1, le=1_024, description="Hidden units.")] = 32
    steps: Annotated[int, Field(ge=1, le=100_000, description="Steps of Adam per fit.")] = 2_000
    rate: Annotated[float, Field(gt=0, le=1, description="The learning rate. It falls to 0.")] = (
        0.03
    )

    def fit(self, batch: Batch, seed: int) -> Perceptron:
        x, centre, level = self.errors(batch), batch.features.mean(axis=0), batch.value.mean()
        if not len(x.first):
            units = np.zeros(self.hidden, np.float32)
            return Perceptron._make([np.outer(units, np.float32(centre)), units, units, units[0]])
        spread, scale = batch.features.std(axis=0), _spread(batch)
        spread[spread < 1e-6] = 1
        # The network sees inputs and values with a mean of 0 and a spread of 1.
        offset = x.offset_above(level) / scale
        rng, probabilities = np.random.default_rng(seed), x.weight / x.weight.sum()
        draws = rng.choice(len(offset), (self.steps, MINIBATCH), p=probabilities)
        x = x._replace(offset=offset.astype(np.float32), weight=np.ones(len(offset), np.float32))
        inputs = ((batch.features - centre) / spread).astype(np.float32)
        # Padded to a power of 4, so that it is seldom compiled anew.
        inputs = np.pad(
            inputs, [(0, 4 ** ((len(inputs).bit_length() + 1) // 2) - len(inputs)), (0, 0)]
        )
        layers = _train(
            self.hidden, jax.random.key(seed), np.float32(self.rate), inputs, x.where(draws)
        )
        first, last = jax.device_get(layers)["params"].values()
        weights = first["kernel"].T / spread
        fields = weights, first["bias"] - weights @ centre, last["kernel"][:, 0] * scale
        return Perceptron._make(map(np.float32, [*fields, last["bias"][0] * scale + level]))


def _spread(batch: Batch) -> float:
    """Of the values. Where they are all alike, only rounding would be left."""
    return spread if (spread := batch.value.std()) > 1e-6 * batch.unit else batch.unit


@partial(jax.jit, static_argnums=0)
def _train(hidden: int, key: Array, rate: Array, inputs: Array, minibatches: Errors) -> Any:
    bias = nn.initializers.normal(1)  # spreads the kinks over the inputs
    dense = partial(nn.Dense, precision=lax.Precision.HIGHEST)
    model = nn.Sequential(
        [dense(hidden, bias_init=bias), nn.relu, dense(1, kernel_init=nn.initializers.zeros)]
    )
    optimiser = optax.adam(optax.linear_schedule(rate, 0, len(minibatches.first)))

    def loss(params: Any, x: Errors) -> Any:
        rows = jnp.stack([x.first, x.second])
        first, second = jnp.asarray(model.apply(params, inputs[rows]))[..., 0] * (rows != NO_ROW)
        return x.loss(first - second + x.offset)

    def step(carry: tuple[Any, Any], x: Errors) -> tuple[tuple[Any, Any], None]:
        params, moments = carry
        updates, moments = optimiser.update(jax.grad(loss)(params, x), moments)
        return (optax.apply_updates(params, updates), moments), None

    params = model.init(key, inputs[0])
    return lax.scan(step, (params, optimiser.init(params)), minibatches)[0][0]
