"""The two high-level value functions: a table (Experiment 1) and RL-LSTM (Experiment 2)."""

from dataclasses import dataclass, field

import jax
import jax.numpy as jnp
from jax import Array

from envs_jax._xla.arrays import read, select, write
from hassle_jax.learning import lstm
from hassle_jax.learning.high_level import Update
from hassle_jax.learning.layers import one_hot


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Table:
    """Its context is the current HLO."""

    initial: float
    hlos: int = field(metadata={"static": True})

    def init(self, key: Array) -> tuple[Array, Array]:
        return jnp.full((self.hlos, self.hlos), self.initial, jnp.float32), jnp.int32(0)

    def forget(self, context: Array) -> Array:
        return context

    def forward(self, weights: Array, context: Array, hlo: Array) -> tuple[Array, Array]:
        return hlo, read(weights, hlo)

    def update(self, weights: Array, context: Array, update: Update, ended: Array) -> Array:
        change = one_hot(update.reached, self.hlos, update.step) + update.penalty
        return write(weights, context, value=read(weights, context) + change, where=ended)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Recurrent:
    """The network reads the one-hot HLO, and takes one time step per attempt."""

    initial: float
    settings: lstm.LstmSettings
    hlos: int = field(metadata={"static": True})

    def init(self, key: Array) -> tuple[lstm.Learner, lstm.Pass]:
        return lstm.init(key, self.settings, self.hlos, self.hlos, self.initial)

    def forget(self, context: lstm.Pass) -> lstm.Pass:
        return lstm.forget(context)

    def forward(
        self, weights: lstm.Learner, context: lstm.Pass, hlo: Array
    ) -> tuple[lstm.Pass, Array]:
        now = lstm.forward(weights.weights, context, one_hot(hlo, self.hlos))
        return now, now.outputs

    def update(
        self, weights: lstm.Learner, context: lstm.Pass, update: Update, ended: Array
    ) -> lstm.Learner:
        decay = update.trace * self.settings.trace_decay
        after = lstm.ascend(weights, context, update.reached, update.step, decay, update.penalty)
        return select(ended, after, weights)
