"""One belief at a time, as a list of the states that it allows. It suits large models on a CPU."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from envs_jax._config.errors import InputError
from envs_jax._xla.arrays import add, largest_with, read
from envs_jax.sensing.comdp import Comdp
from hassle_jax.sensing.comdp.policy import NEGLIGIBLE, by_state
from hassle_jax.sensing.comdp.sparse_vectors import Rows, SparseVector

MAX_LOOKAHEAD = 10**8  # entries of `Carry.next_values`
Sums = tuple[SparseVector, Array]


class Carry(NamedTuple):
    belief: SparseVector  # by state; not normalised
    total: Array  # f32[], its sum
    ahead: SparseVector  # by next state, f32[actions]
    next_values: SparseVector  # by signal, f32[actions, second actions]


class SparseBeliefs(NamedTuple):
    moves: Rows
    signals: Rows
    sensor: Array  # i32[signals]
    by_state: Array
    start: SparseVector
    zeros: Array  # f32[sensors, actions]

    @staticmethod
    def build(model: Comdp, q: np.ndarray) -> "SparseBeliefs":
        (probs, sensor), a = model.signals, len(model.actions)
        if len(sensor) * a * a > MAX_LOOKAHEAD:
            raise InputError(
                f"The signals times the actions squared may be {MAX_LOOKAHEAD:,} at most."
            )
        tables = Rows.merged(model.transition, a), Rows.merged(probs, a), sensor.astype(np.int32)
        zeros = np.zeros((len(model.sensors), a), np.float32)
        return SparseBeliefs._make(
            [*tables, by_state(model, q), SparseVector.of(model.start), zeros]
        )

    @property
    def batch_size(self) -> int:
        return 1

    @property
    def actions(self) -> int:
        return self.zeros.shape[1]

    def begin(self) -> Carry:
        a = self.actions
        ahead = SparseVector.empty(len(self.by_state), a)
        next_values = SparseVector.empty(len(self.sensor), a, a)
        return Carry(self.start, jnp.float32(1), ahead, next_values)

    def predict(self, carry: Carry) -> tuple[Carry, Array]:
        def spread(sums: Sums, state: Array, mass: Array) -> Sums:
            mass /= carry.total
            ahead = sums[0].plus(self.moves, state, lambda p: p * mass)
            return ahead, sums[1] + read(self.by_state, state) * mass

        zeros = jnp.zeros(self.by_state.shape[1], jnp.float32)
        ahead, means = carry.belief.fold(spread, (carry.ahead.cleared(), zeros))
        return carry._replace(ahead=ahead), means[:, None]

    def next_values(self, carry: Carry) -> tuple[Carry, Array]:
        def spread(next_values: SparseVector, state: Array, mass: Array) -> SparseVector:
            joint = mass[:, None] * read(self.by_state, state)[self.actions : -1]
            return next_values.plus(self.signals, state, lambda p: p[:, None] * joint)

        def best(sums: Array, signal: Array, q: Array) -> Array:
            return add(sums, read(self.sensor, signal), value=largest_with(q)[0])

        next_values = carry.ahead.fold(spread, carry.next_values.cleared())
        by_sensor = next_values.fold(best, self.zeros)
        return carry._replace(next_values=next_values), by_sensor[..., None]

    def update(self, carry: Carry, action: Array, signal: Array) -> Carry:
        def match(probs: Array, column: Array, p: Array) -> Array:
            return jnp.where(column == signal[0], read(p, action[0]), probs)

        def weigh(sums: Sums, state: Array, ahead: Array) -> Sums:
            mass = read(ahead, action[0]) * self.signals.fold(state, match, jnp.float32(0))
            return sums[0].append(state, mass, mass > NEGLIGIBLE), sums[1] + mass

        empty = carry.belief._replace(used=jnp.int32(0)), jnp.float32(0)
        belief, total = carry.ahead.fold(weigh, empty)
        return carry._replace(belief=belief, total=total)

    def mean(self, carry: Carry, values: Array) -> Array:
        total = carry.belief.fold(lambda x, s, mass: x + read(values, s) * mass, jnp.float32(0))
        return (total / carry.total)[None]

    def effort(self, carry: Carry) -> Array:
        moves, signals = (len(x.columns) / len(self.by_state) for x in (self.moves, self.signals))
        lookahead = (carry.next_values.used > 0) * (4 + self.actions**2 / 3)
        return carry.ahead.used * (15 + 9 * moves + 1.5 * (1 + lookahead) * signals)
