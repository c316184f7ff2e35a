"""Flat Q-learning in a table, the baseline of MAXQ. Every step is an option."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array

from envs_jax._config.errors import InputError
from envs_jax._xla.arrays import ALL, read, read_now, write
from envs_jax._xla.hashing import mix
from envs_jax.interface import Observation, Outcome, Spec
from envs_jax.noise import NO_NOISE, Sampler, gumbel
from hassle_jax.common.agent import Mean, Metrics
from hassle_jax.learning.advantage import state_value
from hassle_jax.learning.exploration import boltzmann, entropy
from hassle_jax.learning.tabular import Tabular

ROWS_PER_PLACE = 32  # of a hashed table
VALUE, VISITS = range(2)

PRESETS = {
    "paper": Tabular(alpha=0.25, cooling=0.9879),
    "tuned": Tabular(
        alpha=0.47,
        alpha_decay=0.00481,
        initial_value=6.7,
        temperature=0.0397,
        cooling=0.9852,
        least_temperature=0.0367,
    ),
}


class Params(NamedTuple):
    table: Array  # f32[rows, 2, actions]
    cooled: Array  # f32[], the factor on the temperature


class Carry(NamedTuple):
    rows: Array  # i32[tilings], before the last step
    after: Array  # i32[tilings]
    values: Array  # f32[actions], over the temperature
    action: Array  # i32[]
    reward: Array  # f32[]
    terminated: Array  # bool[]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class QLearning:
    """A value is the mean of one row per tiling. Rows are hashed, unless states are numbered."""

    settings: Tabular
    shape: tuple[int, int, int] = field(metadata={"static": True})  # tilings, rows, actions
    hashed: bool = field(metadata={"static": True})

    @classmethod
    def build(cls, s: Tabular, spec: Spec) -> Self:
        if not spec.tilings:
            raise InputError("This environment has no tile code, which q needs. Use linear or mlp.")
        rows = spec.states or 2 ** min((ROWS_PER_PLACE * spec.places).bit_length(), 22)
        return cls(s, (spec.tilings, rows, spec.actions), not spec.states)

    @property
    def option_noise(self) -> Sampler:
        return NO_NOISE

    @property
    def step_noise(self) -> Sampler:
        return Sampler(self.shape[2], gumbel)

    def frozen(self, greedy: bool) -> Self:
        return replace(self, settings=self.settings.frozen(greedy))

    def init(self, key: Array) -> tuple[Params, Carry]:
        tilings, rows, actions = self.shape
        first = jnp.stack([jnp.float32(self.settings.initial_value), jnp.float32(0)])
        params = Params(jnp.broadcast_to(first[:, None], (rows, 2, actions)), jnp.float32(1))
        nowhere, values = jnp.zeros(tilings, jnp.int32), jnp.zeros(actions, jnp.float32)
        return params, Carry(
            nowhere, nowhere, values, jnp.int32(0), jnp.float32(0), jnp.bool(False)
        )

    def begin_episode(self, carry: Carry, observation: Observation) -> Carry:
        return carry._replace(after=self._rows(observation))

    def begin_option(self, params: Params, carry: Carry, time: Array, noise: None) -> Carry:
        values = _values(params.table, carry.after)
        values -= state_value(values)
        return carry._replace(
            values=jnp.maximum(values / self.settings.cooled(params.cooled), -1e30)
        )

    def act(self, carry: Carry, noise: Array) -> Array:
        return boltzmann(carry.values, 1, noise)

    def learn(
        self, carry: Carry, action: Array, outcome: Outcome, noise: Array
    ) -> tuple[Carry, Array, Metrics]:
        after = self._rows(outcome.observation)
        step = Carry(carry.after, after, carry.values, action, outcome.reward, outcome.terminated)
        return step, jnp.bool(True), {"entropy": Mean(entropy(carry.values, 1))}

    def store(self, carry: Carry) -> Carry:
        return carry

    def end_option(self, params: Params, carry: Carry, ended: Array) -> tuple[Params, Metrics]:
        s, table, learns = self.settings, params.table, ended & (self.settings.alpha > 0)
        ahead = jnp.where(carry.terminated, 0, state_value(_values(table, carry.after)))
        chosen = read_now(_values(table, carry.rows)[None], jnp.int32(0), carry.action)
        error = carry.reward + s.gamma * ahead - chosen

        def update(i: Array, table: Array) -> Array:
            cell = read(table, read(carry.rows, i), ALL, carry.action)
            cell += jnp.stack([s.rate(cell[VISITS]) * error, 1])
            return write(table, read(carry.rows, i), ALL, carry.action, value=cell, where=learns)

        cooled = params.cooled * jnp.where(learns & carry.terminated, s.cooling, 1)
        table = jax.lax.fori_loop(0, len(carry.rows), update, table)
        return Params(table, cooled), {"td_error": Mean(jnp.abs(error))}

    def _rows(self, observation: Observation) -> Array:
        (tilings, rows, _), tiles = self.shape, observation.tiles
        assert tiles is not None
        if not self.hashed:
            return tiles
        keys = (tiles * tilings + jnp.arange(tilings, dtype=jnp.int32)).astype(jnp.uint32)
        return (mix(mix(keys)) % rows).astype(jnp.int32)


def _values(table: Array, rows: Array) -> Array:
    return table.at[rows, VALUE].get(mode="promise_in_bounds").mean(axis=0)
