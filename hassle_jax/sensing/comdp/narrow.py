"""One belief at a time, as a list of the states that it allows. It suits large models on a CPU."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from envs_jax._config.errors import InputError
from envs_jax._xla.arrays import add, largest_with, read
from envs_jax.sensing.comdp import Comdp
from hassle_jax.sensing.comdp.bags import Bag, Rows
from hassle_jax.sensing.comdp.policy import NEGLIGIBLE, by_state

MAX_REPLIES = 10**8


class Work(NamedTuple):
    belief: Bag  # by state; not normalised
    total: Array  # f32[], its sum
    ahead: Bag  # by next state, f32[actions]
    replies: Bag  # by signal, f32[actions, second actions]


class Narrow(NamedTuple):
    moves: Rows
    signals: Rows
    sensor: Array  # i32[signals]
    by_state: Array
    start: Bag
    no_replies: Array  # f32[sensors, actions], zeros

    @staticmethod
    def build(model: Comdp, q: np.ndarray) -> "Narrow":
        (chance, sensor), a = model.signals, len(model.actions)
        if len(sensor) * a * a > MAX_REPLIES:
            raise InputError(
                f"The signals times the actions squared may be {MAX_REPLIES:,} at most."
            )
        tables = Rows.merged(model.transition, a), Rows.merged(chance, a), sensor.astype(np.int32)
        zeros = np.zeros((len(model.sensors), a), np.float32)
        return Narrow._make([*tables, by_state(model, q), Bag.of(model.start), zeros])

    @property
    def lanes(self) -> int:
        return 1

    @property
    def actions(self) -> int:
        return self.no_replies.shape[1]

    def begin(self) -> Work:
        a = self.actions
        ahead, replies = Bag.empty(len(self.by_state), a), Bag.empty(len(self.sensor), a, a)
        return Work(self.start, jnp.float32(1), ahead, replies)

    def predict(self, work: Work) -> tuple[Work, Array]:
        def spread(carry: tuple[Bag, Array], state: Array, mass: Array) -> tuple[Bag, Array]:
            mass /= work.total
            ahead = carry[0].plus(self.moves, state, lambda p: p * mass)
            return ahead, carry[1] + read(self.by_state, state) * mass

        zeros = jnp.zeros(self.by_state.shape[1], jnp.float32)
        ahead, means = work.belief.fold(spread, (work.ahead.cleared(), zeros))
        return work._replace(ahead=ahead), means[:, None]

    def replies(self, work: Work) -> tuple[Work, Array]:
        def spread(replies: Bag, state: Array, mass: Array) -> Bag:
            joint = mass[:, None] * read(self.by_state, state)[self.actions : -1]
            return replies.plus(self.signals, state, lambda p: p[:, None] * joint)

        def best(sums: Array, signal: Array, reply: Array) -> Array:
            return add(sums, read(self.sensor, signal), value=largest_with(reply)[0])

        replies = work.ahead.fold(spread, work.replies.cleared())
        return work._replace(replies=replies), replies.fold(best, self.no_replies)[..., None]

    def update(self, work: Work, action: Array, signal: Array) -> Work:
        def match(chance: Array, column: Array, p: Array) -> Array:
            return jnp.where(column == signal[0], read(p, action[0]), chance)

        def weigh(carry: tuple[Bag, Array], state: Array, ahead: Array) -> tuple[Bag, Array]:
            mass = read(ahead, action[0]) * self.signals.fold(state, match, jnp.float32(0))
            return carry[0].append(state, mass, mass > NEGLIGIBLE), carry[1] + mass

        empty = work.belief._replace(used=jnp.int32(0)), jnp.float32(0)
        belief, total = work.ahead.fold(weigh, empty)
        return work._replace(belief=belief, total=total)

    def mean(self, work: Work, values: Array) -> Array:
        total = work.belief.fold(lambda x, s, mass: x + read(values, s) * mass, jnp.float32(0))
        return (total / work.total)[None]

    def effort(self, work: Work) -> Array:
        moves, signals = (len(x.columns) / len(self.by_state) for x in (self.moves, self.signals))
        looked = (work.replies.used > 0) * (4 + self.actions**2 / 3)
        return work.ahead.used * (15 + 9 * moves + 1.5 * (1 + looked) * signals)
