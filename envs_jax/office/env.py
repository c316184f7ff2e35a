"""The office gridworld of Bakker and Schmidhuber (2004), section 3.1."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from pydantic import Field

from envs_jax._config.overrides import override
from envs_jax._config.settings import STATIC, Count, Fraction, NonNegative, Real, Settings
from envs_jax._xla.arrays import join, read, select
from envs_jax.interface import Observation, Outcome, Spec
from envs_jax.noise import Sampler, below, mishap, normal_pairs
from envs_jax.office.layout import GOAL_CELL, Layout, lay_out
from envs_jax.office.maps import MAX_SIDE, OfficeMap, paper_map
from envs_jax.office.sight import View, sighted

FORWARD, LEFT, RIGHT = range(3)
NO_SLIP = 4
BITS = 8  # four door sensors, then four goal sensors
UNPACKED = (np.arange(2**BITS)[:, None] >> np.arange(BITS) & 1).astype(np.float32)
ONE_HOT = np.eye(4, dtype=np.float32)
NEAREST = 0.5  # keeps 1/d finite under heavy sonar noise
FEATURE_RANGE = -1.0, 1 / NEAREST


class OfficeSettings(Settings):
    """The defaults are the paper's."""

    slip: Annotated[float, Field(ge=0, lt=1)] = Field(
        0.01, description="probability that an action slips"
    )
    sonar_noise: NonNegative = Field(
        0.05, description="standard deviation of each distance's noise"
    )
    bit_noise: Fraction = Field(
        0.01, description="probability that one door or goal bit is flipped"
    )
    goal_range: Count = Field(8, description="how many cells away the goal can be sensed")
    view: Annotated[View, STATIC] = Field(
        "half-plane",
        description="field of view of the door and goal bits: half-plane, sector or ray",
    )
    goal_reward: Real = Field(4.0, description="reward for the step onto the goal")
    timeout: Count = Field(20_000, description="steps after which an episode is truncated")
    step_reward: Real = Field(0.0, description="reward for every other step")
    continuing: Annotated[bool, STATIC] = Field(
        False, description="no episodes: reaching the goal moves the agent to a random start"
    )
    senses: Annotated[Literal["sonar", "position"], STATIC] = Field(
        "sonar", description="sonar, or position to also observe the row and column"
    )

    def unused(self, spec: Spec) -> dict[str, str]:
        return {"timeout": "env.continuing is on"} if self.continuing else {}


def implied_settings(office: OfficeMap) -> dict[str, Any]:
    """MovingAI maps default to positions, because the sonar cannot tell most cells apart."""
    return {"senses": "position"} if office.is_movingai else {}


def settings_for(office: OfficeMap, changes: Mapping[str, Any]) -> OfficeSettings:
    return override(
        {"env": OfficeSettings()},
        {f"env.{k}": x for k, x in {**implied_settings(office), **changes}.items()},
    )["env"]


class OfficeState(NamedTuple):
    cell: Array  # i32[], a row of the layout's tables
    heading: Array  # i32[], north, east, south, west
    steps: Array  # i32[], taken in this episode


class SensorNoise(NamedTuple):
    sonar: Array  # f32[4], added to the distances in compass order
    wrong: Array  # i32[], a mask of the bit that is flipped, or 0


class ResetNoise(NamedTuple):
    start: Array  # i32[], 4 * (cell - 1) + heading
    sensors: SensorNoise


class StepNoise(NamedTuple):
    slip: Array  # i32[], a direction, or NO_SLIP
    sensors: SensorNoise
    start: Array | None = None  # as in ResetNoise, for a continuing task


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Office:
    """Step forward, turn left or turn right until the goal is reached."""

    settings: OfficeSettings
    ahead: Array | np.ndarray  # i32[cells, 4], by compass direction
    distance: Array | np.ndarray  # f32[cells, 4], by compass direction
    bits: Array | np.ndarray  # u8[cells, 4], the binary sensors under each heading
    label: Array | np.ndarray  # u8[cells]
    position: Array | np.ndarray | None  # f32[cells, 4], row and column, then both from -1 to 1
    labels: int = field(metadata={"static": True})

    @classmethod
    def build(cls, layout: Layout | None = None, settings: OfficeSettings | None = None) -> Self:
        """By default, the paper's office with the paper's noise."""
        layout, settings = layout or lay_out(paper_map()), settings or OfficeSettings()
        door, goal = sighted(layout, settings.view, settings.goal_range)
        compass = np.add.outer(range(4), range(4)) % 4  # by heading and sensor
        bits = np.concatenate([door[:, compass], goal[:, compass]], axis=-1)
        packed = np.packbits(bits, axis=-1, bitorder="little")[..., 0]
        distance, position = layout.distance.astype(np.float32), None
        if settings.senses == "position":
            scaled = 2 * layout.position / np.maximum(layout.position.max(axis=0), 1) - 1
            position = np.concatenate([layout.position, scaled], axis=1, dtype=np.float32)
        labels = int(layout.label.max())
        return cls(settings, layout.ahead, distance, packed, layout.label, position, labels)

    @property
    def spec(self) -> Spec:
        groups = {"distance": 4, "door": 4, "goal": 4, "heading": 4}
        spec = Spec(3, groups, place_size=4, labels=self.labels, tilings=3, places=len(self.ahead))
        spec = spec._replace(inverse_distances=4)
        if self.position is None:
            return spec
        groups = groups | {"position": 2}
        return spec._replace(feature_groups=groups, place_size=2, tilings=1, discrete=True)

    @property
    def reset_noise(self) -> Sampler:
        return Sampler(4, lambda w: ResetNoise(self._start(w[0]), self._sensor_noise(w[1:])))

    @property
    def step_noise(self) -> Sampler:
        s = self.settings

        def draw(words: Array) -> StepNoise:
            start = self._start(words[4]) if s.continuing else None
            return StepNoise(mishap(words[0], s.slip, 4), self._sensor_noise(words[1:4]), start)

        return Sampler(4 + s.continuing, draw)

    def reset(self, noise: ResetNoise) -> tuple[OfficeState, Observation]:
        state = _state_at(noise.start)
        return state, self._sense(state, noise.sensors)

    def step(
        self, state: OfficeState, action: Array, noise: StepNoise
    ) -> tuple[OfficeState, Outcome]:
        s, state = self.settings, self._move(state, action, noise.slip)
        goal = terminated = state.cell == GOAL_CELL
        truncated = (state.steps >= s.timeout) & ~goal
        if noise.start is not None:
            state = select(goal, _state_at(noise.start), state)
            terminated = truncated = jnp.bool(False)
        reward = jnp.where(goal, jnp.float32(s.goal_reward), jnp.float32(s.step_reward))
        return state, Outcome(
            self._sense(state, noise.sensors), reward, terminated, truncated, goal
        )

    def clear_view(self, cell: Array) -> Observation:
        """The observation on a cell, facing north, without noise."""
        zero = jnp.int32(0)
        return self._sense(
            OfficeState(cell, zero, zero), SensorNoise(jnp.zeros(4, jnp.float32), zero)
        )

    def _start(self, word: Array) -> Array:
        """A uniform start: any cell except the goal, with any heading."""
        return below(word, 4 * (len(self.ahead) - 1))

    def _move(self, state: OfficeState, action: Array, slip: Array) -> OfficeState:
        """A slipped step goes any of the four ways; a slipped turn is 0 or 180 degrees."""
        landing = read(self.ahead, state.cell, jnp.where(slip == NO_SLIP, state.heading, slip))
        turn = jnp.where(slip == NO_SLIP, jnp.where(action == LEFT, 3, 1), slip & 2)
        return OfficeState(
            cell=jnp.where(action == FORWARD, landing, state.cell),
            heading=jnp.where(action == FORWARD, state.heading, (state.heading + turn) & 3),
            steps=state.steps + 1,
        )

    def _sense(self, state: OfficeState, noise: SensorNoise) -> Observation:
        """`features` is ordered ahead, right, behind, left; `place` north, east, south, west."""
        distance = read(self.distance, state.cell) + noise.sonar
        compass = (state.heading.astype(jnp.uint32) + jnp.arange(4, dtype=jnp.uint32)) % 4
        nearness = 1 / jnp.maximum(distance.at[compass].get(mode="promise_in_bounds"), NEAREST)
        bits = read(self.bits, state.cell, state.heading) ^ noise.wrong
        features = [nearness, read(UNPACKED, bits), read(ONE_HOT, state.heading)]
        label = read(self.label, state.cell).astype(jnp.int32)
        if self.position is not None:
            place, scaled = jnp.split(read(self.position, state.cell), 2)
            # Use the row and column, because moving the goal renumbers the cells.
            row, column = place.astype(jnp.int32)
            tiles = (4 * (row * MAX_SIDE + column) + state.heading)[None]
            return Observation(join(*features, scaled), place, label, tiles)
        # Three tiles, each combined with the heading: distance north, distance east, and the bits.
        views = join(jnp.round(distance[:2]).astype(jnp.int32), bits[None].astype(jnp.int32))
        return Observation(join(*features), distance, label, tiles=4 * views + state.heading)

    def _sensor_noise(self, words: Array) -> SensorNoise:
        wrong = (1 << mishap(words[0], self.settings.bit_noise, BITS)) & (2**BITS - 1)
        return SensorNoise(self.settings.sonar_noise * normal_pairs(words[1:]), wrong)


def _state_at(start: Array) -> OfficeState:
    return OfficeState(1 + (start >> 2), heading=start & 3, steps=jnp.int32(0))
