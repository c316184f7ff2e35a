"""One level of the graph: its nodes' neighbours, and the value of each as a subgoal.

A node is an HLO, or at an upper level a cluster of nodes. Its neighbours stand in numbered slots.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from envs_jax._xla.arrays import ALL, read, smallest, write
from hassle_jax.learning.advantage import Level, state_value, td_error
from hassle_jax.learning.layers import one_hot

EMPTY = -1  # a free slot
NOWHERE = -2  # a node that is in no slot


class Position(NamedTuple):
    node: Array  # i32[]
    before: Array  # i32[], the node before it, or NOWHERE


class Move(NamedTuple):
    """An attempt at one level, once it is over."""

    start: Position
    slot: Array  # i32[], the slot of its subgoal; EMPTY in a search
    reached: Array  # i32[], a node; after a time-out, the start
    reward: Array  # f32[commands], discounted
    next_value: Array  # f32[commands], discounted


class LevelGraph(NamedTuple):
    """The top level has one command. A lower one has a command for each slot of the level above."""

    neighbours: Array  # i32[nodes, slots]
    values: Array  # f32[nodes, contexts, commands, slots]

    @staticmethod
    def init(nodes: int, slots: int, commands: int, memory: bool) -> "LevelGraph":
        values = jnp.zeros((nodes, 1 + slots * memory, commands, slots), jnp.float32)
        return LevelGraph(jnp.full((nodes, slots), EMPTY, jnp.int32), values)

    def context(self, at: Position) -> Array:
        """With memory, each way into a node has its own values. 0 stands for an unknown way."""
        if self.values.shape[1] == 1:
            return jnp.int32(0)
        return 1 + _slot_of(read(self.neighbours, at.node), at.before)

    def offered(self, at: Position) -> Array:
        """f32[commands, slots], A(at, .), with -inf for free slots."""
        taken = read(self.neighbours, at.node) != EMPTY
        return jnp.where(taken, read(self.values, at.node, self.context(at)), -jnp.inf)

    def value(self, at: Position) -> Array:
        """f32[commands], V(at). It is 0 at a node with no neighbours, such as the goal."""
        return _best(self.offered(at))

    def slot_for(self, node: Array, other: Array) -> tuple[Array, Array]:
        """A neighbour's slot, and whether it is new. A new one gets a free or the worst slot."""
        neighbours = read(self.neighbours, node)
        known = _slot_of(neighbours, other)
        worth = read(self.values, node, 0).max(axis=0)
        _, spare = smallest(jnp.where(neighbours == EMPTY, -jnp.inf, worth))
        return jnp.where(known == EMPTY, spare, known), known == EMPTY

    def learn(self, level: Level, alpha_missed: float, move: Move, where: Array) -> "LevelGraph":
        """Equations 1 and 2, for every command at once."""
        node, context, slots = move.start.node, self.context(move.start), self.neighbours.shape[1]
        moved, (slot, _) = move.reached != node, self.slot_for(node, move.reached)
        now, value = read(self.values, node, context), self.value(move.start)

        error = td_error(level, read(now, ALL, slot), value, move.reward, move.next_value)
        step = level.alpha * error
        change = one_hot(slot, slots) * jnp.where(moved, step, 0)[:, None]

        # Equation 2 pulls towards 0, which would reward a miss where values are negative.
        floor = jnp.minimum(move.reward + level.gamma * move.next_value, 0)[:, None]
        missed = ~moved | (slot != move.slot)
        change += one_hot(move.slot, slots, jnp.where(missed, alpha_missed, 0)) * (floor - now)

        noted = where & moved & (level.alpha > 0)  # an agent that does not learn keeps its slots
        # Always true. It orders the write after both reads, or JAX 0.10 would copy the table.
        noted &= ~jnp.isnan(value[0] + move.next_value[0])
        return LevelGraph(
            write(self.neighbours, node, slot, value=move.reached, where=noted),
            write(self.values, node, context, value=now + change, where=where),
        )


def _slot_of(neighbours: Array, node: Array) -> Array:
    slots = jnp.arange(len(neighbours), dtype=jnp.int32)
    return jnp.where(neighbours == node, slots, EMPTY).max()


def _best(offered: Array) -> Array:
    best = jax.vmap(state_value)(offered)
    return jnp.where(best == -jnp.inf, 0, best)
