"""Subpolicies over a tile code: a value is the sum of one hashed row for each tiling.

A value is minus the number of steps to the subgoal. It starts at 0, so untried ways look best.
"""

from dataclasses import dataclass, field, replace
from typing import Annotated, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array
from pydantic import Field

from envs_jax._config.errors import InputError
from envs_jax._config.settings import STATIC, Fraction, NonNegative, Settings
from envs_jax._xla.arrays import read, write
from envs_jax._xla.hashing import GOLDEN, mix
from envs_jax.interface import Observation, Outcome, Spec
from hassle_jax.common.agent import Mean, Metrics
from hassle_jax.common.naming import stored_as
from hassle_jax.learning.advantage import Level, state_value, td_error
from hassle_jax.learning.aravq import GOAL_HLO
from hassle_jax.learning.attempt import Attempt
from hassle_jax.learning.layers import one_hot

BLOCK = 32  # steps that are replayed backwards together
GOES_ON, GAVE_UP = -1, -2  # in place of the HLO that a step reached


class TileSettings(Settings):
    bits: Annotated[int, STATIC] = Field(
        0, ge=0, le=24, description="their table has 2**bits rows; 0 fits it to the map"
    )
    hindsight: Annotated[bool, STATIC] = Field(
        True, description="replay each attempt backwards, as if what it reached was its subgoal"
    )
    lookahead: Fraction = Field(
        0.46, description="in that replay, part of the next attempt's cost that is charged too"
    )
    share: Fraction = Field(0.86, description="part of an update that all actions get")
    miss_cost: NonNegative = Field(
        46.0, description="steps that another HLO than the subgoal costs"
    )

    def unused(self, spec: Spec) -> dict[str, str]:
        return {} if self.hindsight else {"lookahead": "agent.tiles.hindsight is off"}


class Step(NamedTuple):
    action: Array  # i32[]
    outcome: Outcome
    penalty: Array  # f32[], from 0 to 1; see `RewardScale.penalty`
    searching: Array  # bool[], the action was not the subpolicy's
    last: Array  # bool[], it is the last step of its attempt


class Entry(NamedTuple):
    """One step, for the replay."""

    tiles: Array  # i32[tilings]
    owner: Array  # u32[], the subpolicy and its start HLO, packed for hashing
    action: Array  # i32[]
    cost: Array  # f32[]
    reached: Array  # i32[], an HLO, GOES_ON or GAVE_UP
    value: Array  # f32[], V before the step, under the subgoal of that time


@stored_as(buffer="diary")
class Replay(NamedTuple):
    """While one half of the buffer is written forwards, the other is read backwards.

    So every step replays one earlier step, at a fixed cost and with no inner loop.
    """

    buffer: Entry  # 2 * BLOCK of them
    last: Entry  # the newest entry, which `store` writes at `cursor`
    cursor: Array  # i32[]
    subgoal: Array  # i32[], what the attempt being replayed reached, if that is known
    value: Array  # f32[], V after the step to be replayed next
    onward: Array  # f32[], the `value` of the entry after that step


class Change(NamedTuple):
    rows: Array  # u32[tilings]
    weights: Array  # f32[tilings, actions], their new contents


class Tables(NamedTuple):
    weights: Array  # f32[rows, actions]
    changes: tuple[Change, ...]  # of the last step, for `store`
    tiles: Array  # i32[tilings], of the current observation
    replay: Replay | None


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Tiled:
    """`Subpolicies` in one table. It lives in the carry, because every step writes to it."""

    level: Level
    settings: TileSettings
    tilings: int = field(metadata={"static": True})
    actions: int = field(metadata={"static": True})

    @classmethod
    def build(cls, level: Level, s: TileSettings, spec: Spec) -> Self:
        if not spec.tilings:
            raise InputError("This environment has no tile code. Use the preset paper or fitted.")
        rows = spec.places * (48 if spec.discrete else 4)  # with positions, places share no tiles
        bits = s.bits or min(max(rows.bit_length(), 13), 22)
        return cls(level, s.model_copy(update={"bits": bits}), spec.tilings, spec.actions)

    def frozen(self, greedy: bool) -> Self:
        return replace(self, level=self.level.frozen(greedy))

    def init(self, key: Array) -> tuple[None, Tables]:
        weights = jnp.zeros((2**self.settings.bits, self.actions), jnp.float32)
        tiles = jnp.zeros(self.tilings, jnp.int32)
        change = Change(tiles.astype(jnp.uint32), weights[tiles])
        if not self.settings.hindsight:
            return None, Tables(weights, (change,), tiles, None)
        zero = jnp.float32(0)
        blank = Entry(tiles, jnp.uint32(0), jnp.int32(0), zero, jnp.int32(GAVE_UP), zero)
        buffer = jax.tree.map(lambda x: jnp.broadcast_to(x, (2 * BLOCK, *x.shape)), blank)
        replay = Replay(buffer, blank, jnp.int32(2 * BLOCK - 1), blank.reached, zero, zero)
        return None, Tables(weights, (change, change), tiles, replay)

    def observe(self, active: Tables, observation: Observation) -> Tables:
        assert observation.tiles is not None
        return active._replace(tiles=observation.tiles)

    def load(self, bank: None, active: Tables, attempt: Attempt) -> Tables:
        return active

    def save(self, bank: None, active: Tables, attempt: Attempt) -> None:
        return None

    def values(self, active: Tables, attempt: Attempt) -> Array:
        return self._read(active, _owner(attempt), attempt.subgoal, active.tiles).weights.sum(
            axis=0
        )

    def learn(self, active: Tables, attempt: Attempt, step: Step) -> tuple[Tables, Metrics]:
        """Equation 5, with a cost for each step and for a miss. Any change of HLO is terminal."""
        owner, after = _owner(attempt), self.observe(active, step.outcome.observation)
        cost = 1 + self.settings.miss_cost * step.penalty
        next_value = jnp.where(
            attempt.moved,
            jnp.where(attempt.missed, -self.settings.miss_cost, 0),
            state_value(self.values(after, attempt)),
        )
        now = self._read(active, owner, attempt.subgoal, active.tiles)
        if active.replay is None:
            change, error = self._train(now, step.action, cost, next_value, ~step.searching)
            return after._replace(changes=(change,)), {
                "td_error": Mean(jnp.abs(error), ~step.searching)
            }
        # A step onto the subgoal is left to the replay, which knows the next attempt's cost.
        trains = ~step.searching & attempt.missed
        change, error = self._train(now, step.action, cost, next_value, trains)
        reached = jnp.where(attempt.moved, attempt.seen, jnp.where(step.last, GAVE_UP, GOES_ON))
        value = jnp.where(step.searching, 0, state_value(now.weights.sum(axis=0)))
        entry = Entry(active.tiles, owner, step.action, cost, reached, value)
        replay, again = self._replay(active, active.replay, entry)
        metrics = {"td_error": Mean(jnp.abs(error), trains)}
        return after._replace(changes=(again, change), replay=replay), metrics

    def store(self, active: Tables) -> Tables:
        weights, replay = active.weights, active.replay
        for change in active.changes:
            for i in range(self.tilings):
                weights = write(weights, change.rows[i], value=change.weights[i])
        if replay is not None:
            index = replay.cursor
            buffer = jax.tree.map(lambda x, y: write(x, index, value=y), replay.buffer, replay.last)
            replay = replay._replace(buffer=buffer)
        return active._replace(weights=weights, replay=replay)

    def _replay(self, active: Tables, replay: Replay, entry: Entry) -> tuple[Replay, Change]:
        index = (replay.cursor + 1) & (2 * BLOCK - 1)
        past: Entry = jax.tree.map(lambda x: read(x, 2 * BLOCK - 1 - index), replay.buffer)
        goes_on = past.reached == GOES_ON
        # An attempt that outlasts its block has no known end, so those steps are skipped.
        fresh = index & (BLOCK - 1) == 0
        subgoal = jnp.where(goes_on, jnp.where(fresh, GAVE_UP, replay.subgoal), past.reached)
        then = self._read(active, past.owner, subgoal, past.tiles)
        onward = self.settings.lookahead * jnp.where(fresh, entry.value, replay.onward)
        next_value = jnp.where(goes_on, replay.value, jnp.where(subgoal == GOAL_HLO, 0, onward))
        change, _ = self._train(then, past.action, past.cost, next_value, subgoal >= 0)
        value = state_value(change.weights.sum(axis=0))
        return Replay(replay.buffer, entry, index, subgoal, value, past.value), change

    def _read(self, active: Tables, owner: Array, subgoal: Array, tiles: Array) -> Change:
        command = mix(owner ^ subgoal.astype(jnp.uint32))
        keys = (tiles * self.tilings + jnp.arange(self.tilings, dtype=jnp.int32)).astype(jnp.uint32)
        rows = mix(command ^ keys) * GOLDEN >> (32 - self.settings.bits)
        return Change(rows, active.weights.at[rows].get(mode="promise_in_bounds"))

    def _train(
        self, now: Change, action: Array, cost: Array, next_value: Array, where: Array
    ) -> tuple[Change, Array]:
        """Also returns the TD error."""
        values, share = now.weights.sum(axis=0), self.settings.share
        chosen, value = read(values, action), state_value(values)
        error = td_error(self.level, chosen, value, -cost, next_value)
        step = jnp.where(where, self.level.alpha * error, 0)
        shares = share + one_hot(action, self.actions, 1 - share)
        return Change(now.rows, now.weights + step * (1 / self.tilings) * shares), error


def _owner(attempt: Attempt) -> Array:
    return ((attempt.subpolicy << 12 | attempt.start) << 12).astype(jnp.uint32)
