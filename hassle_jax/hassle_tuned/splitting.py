"""Finds HLOs that hide different situations.

One sign is a subgoal that is often reached from one part of an HLO, yet keeps being missed from
elsewhere in it. Misses from within that part are no sign: a split could not separate them.

The other is that the agent has often reached the goal, yet now keeps coming back to one HLO. That
also happens where places look the same, and splits do harm there. So these are rare and coarse.
"""

from typing import Annotated, NamedTuple

import jax.numpy as jnp
from jax import Array
from pydantic import Field

from envs_jax._config.settings import STATIC, Count, Settings
from envs_jax._xla.arrays import add, read, read_now, select, write
from envs_jax.interface import Spec
from hassle_jax.hassle_tuned.perception import Percept
from hassle_jax.learning.aravq import FAR

FINE, COARSE = 0.1, 0.4  # least distance of a new HLO from the others, as a share of delta


class SplitSettings(Settings):
    on: Annotated[bool, STATIC] = Field(
        True, description="split an HLO where its subgoals are out of reach"
    )
    successes: Count = Field(20, description="times that a subgoal must have been reached")
    failures: Count = Field(5, description="misses from elsewhere, with no goal in between")
    returns: Count = Field(60, description="or attempts from one HLO, with no goal in between")
    goals: Count = Field(100, description="goals since the last split, before those count")

    def unused(self, spec: Spec) -> dict[str, str]:
        thresholds = "successes", "failures", "returns", "goals"
        return {} if self.on else dict.fromkeys(thresholds, "agent.split.on is off")


class Evidence(NamedTuple):
    """By HLO and neighbour: the box around the places from which that neighbour was reached."""

    corners: Array  # f32[hlos, slots, 2 * place_size], minima of the places and their negatives
    successes: Array  # f32[hlos, slots], floats so that they cannot overflow
    failures: Array  # i32[hlos], from outside a box, since the last goal or split
    goals: Array  # f32[], since the last split

    @staticmethod
    def init(hlos: int, slots: int, place_size: int) -> "Evidence":
        corners = jnp.full((hlos, slots, 2 * place_size), FAR, jnp.float32)
        successes, failures = jnp.zeros((hlos, slots), jnp.float32), jnp.zeros(hlos, jnp.int32)
        return Evidence(corners, successes, failures, jnp.float32(0))


class SplitCheck(NamedTuple):
    """What splitting needs to know about the attempt under way."""

    place: Array  # f32[place_size], where it began
    allocated: Array  # i32[], the number of HLOs at that time
    elsewhere: Array  # bool[], that place is outside the box of an often reached subgoal
    radius: Array  # f32[], a share of delta; below 1 it asks for a new HLO there

    @staticmethod
    def init(place_size: int) -> "SplitCheck":
        place = jnp.zeros(place_size, jnp.float32)
        return SplitCheck(place, jnp.int32(0), jnp.bool(False), jnp.float32(1))

    def led_to_split(self, percept: Percept) -> Array:
        return (self.radius < 1) & (percept.abstraction.size > self.allocated)


def check(
    s: SplitSettings, evidence: Evidence, percept: Percept, start: Array, slot: Array, visits: Array
) -> SplitCheck:
    """`slot` is the subgoal's, or negative in a search. `visits` are those to `start`."""
    index = start, jnp.maximum(slot, 0)
    outside = (_both_signs(percept.place) < read(evidence.corners, *index)).any()
    elsewhere = (slot >= 0) & outside & (read_now(evidence.successes, *index) >= s.successes)
    cut_off = elsewhere & (read(evidence.failures, start) >= s.failures)
    stuck = (visits >= s.returns) & (evidence.goals >= s.goals)
    radius = jnp.where(cut_off, FINE, jnp.where(stuck, COARSE, jnp.float32(1)))
    return SplitCheck(percept.place, percept.abstraction.size, elsewhere, radius)


def note_arrival(
    evidence: Evidence, pending: SplitCheck, start: Array, slot: Array, new: Array, where: Array
) -> Evidence:
    """`slot` was reached from `pending.place`. If it is `new`, it held another neighbour before."""
    before = read(evidence.corners, start, slot), read(evidence.successes, start, slot)
    corners, successes = select(new, (jnp.float32(FAR), jnp.float32(0)), before)
    corners = jnp.minimum(corners, _both_signs(pending.place))
    return evidence._replace(
        corners=write(evidence.corners, start, slot, value=corners, where=where),
        successes=write(evidence.successes, start, slot, value=successes + 1, where=where),
    )


def note_end(
    evidence: Evidence, start: Array, failed: Array, goal: Array, split: Array
) -> Evidence:
    failures = add(evidence.failures, start, value=jnp.int32(failed))
    return evidence._replace(
        failures=jnp.where(goal | split, 0, failures),
        goals=jnp.where(split, 0, evidence.goals + goal),
    )


def _both_signs(place: Array) -> Array:
    return jnp.concatenate([place, -place])
