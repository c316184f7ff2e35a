"""The nodes of a level above the second: small connected groups of the nodes below."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from envs_jax._xla.arrays import add, read, write


class Clusters(NamedTuple):
    """Each node starts in a cluster of its own. A cluster has the number of its first node."""

    of: Array  # i32[nodes], each node's cluster
    size: Array  # i32[nodes], by cluster

    @staticmethod
    def init(nodes: int) -> "Clusters":
        return Clusters(jnp.arange(nodes, dtype=jnp.int32), jnp.ones(nodes, jnp.int32))

    def adopt(self, node: Array, host: Array, most: Array, where: Array) -> "Clusters":
        """`node` joins the cluster of `host`, if it is still alone and there is room."""
        cluster = read(self.of, host)
        alone = (read(self.of, node) == node) & (read(self.size, node) == 1)
        joins = where & alone & (read(self.size, cluster) < most)
        return Clusters(
            write(self.of, node, value=cluster, where=joins),
            add(self.size, cluster, value=jnp.int32(joins)),
        )
