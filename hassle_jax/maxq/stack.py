"""Hierarchical execution: the tasks that are running, as a stack of fixed depth."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from envs_jax._xla.arrays import read, select
from hassle_jax.learning.exploration import boltzmann
from hassle_jax.maxq.hierarchy import Hierarchy


class Stack(NamedTuple):
    """Level 0 is the root. A shorter branch repeats its leaf down to the last level."""

    node: Array  # i32[depth + 1]
    slot: Array  # i32[depth], which of its children each task has chosen
    steps: Array  # i32[depth], how many steps that child has taken

    @staticmethod
    def init(h: Hierarchy) -> "Stack":
        zeros = jnp.zeros(len(h.levels), jnp.int32)
        return Stack(jnp.full(len(zeros) + 1, h.root, jnp.int32), zeros, zeros)

    def descend(
        self, h: Hierarchy, level: Array, state: Array, q: Array, temperature: Array, gumbel: Array
    ) -> "Stack":
        """Chooses new children from `level` down. `temperature` is indexed by `h.kind`."""
        nodes = [self.node[0]]
        slots: list[Array] = []
        for k in range(len(self.slot)):
            task = jnp.maximum(nodes[k] - h.leaves, 0)
            slot = boltzmann(read(q, task), read(temperature, read(h.kind, task)), gumbel[k])
            child = jnp.where(nodes[k] < h.leaves, nodes[k], read(h.child, state, task, slot))
            child, slot = select(k < level, (self.node[k + 1], self.slot[k]), (child, slot))
            nodes, slots = [*nodes, child], [*slots, slot]
        steps = jnp.where(jnp.arange(len(slots)) < level, self.steps, 0)
        return Stack(jnp.stack(nodes), jnp.stack(slots), steps)

    def done(self, h: Hierarchy, state: Array) -> Array:
        """bool[depth + 1], whether the node at each level is done in `state`."""
        return read(h.done, state).at[jnp.maximum(self.node, 0)].get(mode="promise_in_bounds")
