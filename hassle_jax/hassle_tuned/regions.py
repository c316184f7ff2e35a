"""HLOs that grow along the agent's moves, for worlds in which a place is a discrete position.

ARAVQ would join places on both sides of a wall. Here a place joins only the HLO from which the
agent steps onto it, so each HLO is connected.
"""

from dataclasses import dataclass, field, replace
from typing import Annotated, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike
from pydantic import Field

from envs_jax._config.settings import STATIC, Settings
from envs_jax._xla.arrays import read, select, write
from envs_jax._xla.hashing import fingerprint
from envs_jax.interface import Observation, Spec
from hassle_jax.learning.aravq import GOAL_HLO

UNCHARTED = 1  # the HLO of an episode that starts on a place which has none
NONE = 0
PATIENCE = 6  # visits to a place with no HLO, after which one is founded there
MAX_RADIUS = 255


class RegionSettings(Settings):
    on: Annotated[bool, STATIC] = Field(
        True, description="where places are discrete, grow connected HLOs in place of ARAVQ's"
    )
    radius: int = Field(14, ge=1, le=MAX_RADIUS, description="most moves from a region's centre")

    def unused(self, spec: Spec) -> dict[str, str]:
        return {} if self.on else {"radius": "agent.regions.on is off"}


class Cell(NamedTuple):
    """What is known of a place. It is stored as one word, beside part of the place's hash."""

    hlo: Array  # i32[], or NONE
    moves: Array  # i32[], moves from where that HLO was founded; without an HLO, visits

    @staticmethod
    def unpack(word: Array) -> "Cell":
        word = word.astype(jnp.int32)
        return Cell(word >> 8 & 1023, word & 255)

    def pack(self, tag: Array) -> Array:
        return tag << 18 | (self.hlo << 8 | self.moves).astype(jnp.uint32)


class Regions(NamedTuple):
    table: Array  # u32[rows], by hash; 0 is free
    row: Array  # u32[], where `store` writes `word`
    word: Array  # u32[]
    here: Cell
    size: Array  # i32[], HLOs so far, the goal included

    @staticmethod
    def init(places: int) -> "Regions":
        table, zero = jnp.zeros(2 ** min((32 * places).bit_length(), 23), jnp.uint32), jnp.uint32(0)
        nowhere = Cell(jnp.int32(NONE), jnp.int32(0))
        return Regions(table, zero, zero, nowhere, jnp.int32(UNCHARTED + 1))

    def start(self, place: Array) -> tuple["Regions", Array]:
        """Looks up an episode's first place, and also returns its HLO."""
        _, _, cell, _ = self._look_up(place)
        return self._replace(here=cell), jnp.maximum(cell.hlo, UNCHARTED)

    def enter(
        self, place: Array, before: Array, radius: int, room: int, where: Array
    ) -> tuple["Regions", Array]:
        """Nothing grows unless `where`. A place with no HLO counts as part of the one `before`."""
        row, tag, cell, ours = self._look_up(place)
        last, where, full = self.here, where & ours, self.size == room
        depth = jnp.minimum(last.moves + 1, MAX_RADIUS)
        joins = (cell.hlo == NONE) & (last.hlo != NONE) & ((depth <= radius) | full)
        nearer = (cell.hlo == last.hlo) & (cell.hlo != NONE) & (depth < cell.moves)
        founds = (cell.hlo == NONE) & (cell.moves >= PATIENCE) & ~joins & ~full
        visits = jnp.minimum(cell.moves + 1, PATIENCE)
        visited = Cell(cell.hlo, jnp.where(cell.hlo == NONE, visits, cell.moves))
        grown = select(joins | nearer, Cell(last.hlo, depth), visited)
        cell = select(where, select(founds, Cell(self.size, jnp.int32(0)), grown), cell)
        row, word = select(where, (row, cell.pack(tag)), (self.row, self.word))
        after = Regions(self.table, row, word, cell, self.size + (founds & where))
        return after, jnp.where(cell.hlo == NONE, before, cell.hlo)

    def store(self) -> "Regions":
        return self._replace(table=write(self.table, self.row, value=self.word))

    def _look_up(self, place: Array) -> tuple[Array, Array, Cell, Array]:
        """A place's row, tag and cell, and whether the row is its own or free."""
        hashed = fingerprint(jnp.round(place).astype(jnp.int32))
        row, tag = hashed >> (33 - len(self.table).bit_length()), hashed & (2**14 - 1)
        word = jnp.where(row == self.row, self.word, read(self.table, row))
        ours = (word == 0) | (word >> 18 == tag)
        return row, tag, Cell.unpack(jnp.where(ours, word, 0)), ours


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class RegionGrowing:
    """An `Abstraction`. `RegionPerception` makes its regions grow."""

    radius: int
    hlos: int = field(metadata={"static": True})
    places: int = field(metadata={"static": True})
    grows: np.bool = np.True_

    def frozen(self) -> Self:
        return replace(self, grows=np.False_)

    def init(self) -> Regions:
        return Regions.init(self.places)

    def classify(
        self, regions: Regions, observation: Observation, at_goal: ArrayLike
    ) -> tuple[Regions, Array]:
        regions, hlo = regions.start(observation.place)
        return regions, jnp.where(at_goal, GOAL_HLO, hlo)
