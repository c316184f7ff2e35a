"""Finds HLOs that hide different situations.

The sign is a subgoal that is often reached from one part of an HLO, yet keeps being missed from
elsewhere in it. Misses from within that part are no sign: a split could not separate them.
"""

from typing import Annotated, NamedTuple

import jax.numpy as jnp
from jax import Array
from pydantic import Field

from envs_jax.arrays import add, read, select, write
from envs_jax.settings import STATIC, Count, Settings
from hassle_jax.hassle.aravq import FAR

NEVER = 2**31 - 1


class SplitSettings(Settings):
    on: Annotated[bool, STATIC] = Field(
        False, description="split an HLO where its subgoals are out of reach; needs agent.graph"
    )
    successes: Count = Field(20, description="times that a subgoal must have been reached")
    failures: Count = Field(5, description="misses from elsewhere, with no goal in between")

    def greedy(self) -> "SplitSettings":
        return self.model_copy(update={"failures": NEVER})


class Evidence(NamedTuple):
    """By HLO and neighbour: the box around the places from which that neighbour was reached."""

    corners: Array  # f32[hlos, slots, 2 * place_size], the lowest of each place and of its negative
    successes: Array  # f32[hlos, slots], which stop counting rather than wrap
    failures: Array  # i32[hlos], from outside a box, since the last goal or split

    @staticmethod
    def init(hlos: int, slots: int, place_size: int) -> "Evidence":
        corners = jnp.full((hlos, slots, 2 * place_size), FAR, jnp.float32)
        return Evidence(corners, jnp.zeros((hlos, slots), jnp.float32), jnp.zeros(hlos, jnp.int32))


class Doubt(NamedTuple):
    """About the attempt under way."""

    place: Array  # f32[place_size], where it began
    elsewhere: Array  # bool[], that is outside the box of a well-tried subgoal
    split: Array  # bool[], so a new HLO should begin there


def doubt(s: SplitSettings, evidence: Evidence, start: Array, slot: Array, place: Array) -> Doubt:
    outside = (_both_signs(place) < read(evidence.corners, start, slot)).any()
    elsewhere = outside & (read(evidence.successes, start, slot) >= s.successes)
    return Doubt(place, elsewhere, elsewhere & (read(evidence.failures, start) >= s.failures))


def note_arrival(
    evidence: Evidence, doubt: Doubt, start: Array, slot: Array, new: Array, where: Array
) -> Evidence:
    """`slot` was reached from `doubt.place`. If it is `new`, it held another neighbour before."""
    before = read(evidence.corners, start, slot), read(evidence.successes, start, slot)
    corners, successes = select(new, (jnp.float32(FAR), jnp.float32(0)), before)
    corners = jnp.minimum(corners, _both_signs(doubt.place))
    return evidence._replace(
        corners=write(evidence.corners, start, slot, value=corners, where=where),
        successes=write(evidence.successes, start, slot, value=successes + 1, where=where),
    )


def note_failure(evidence: Evidence, start: Array, failed: Array, forget: Array) -> Evidence:
    failures = add(evidence.failures, start, value=jnp.int32(failed))
    return evidence._replace(failures=jnp.where(forget, 0, failures))


def _both_signs(place: Array) -> Array:
    return jnp.concatenate([place, -place])
