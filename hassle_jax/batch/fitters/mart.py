"""Friedman's MART: a sum of small regression trees, boosted by scikit-learn."""

from typing import Annotated, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from pydantic import Field
from sklearn.ensemble import GradientBoostingRegressor

from envs_jax._config.settings import Settings
from envs_jax._xla.arrays import read
from envs_jax.paths.interface import Options
from hassle_jax.batch.interface import Batch, backups


class Forest(NamedTuple):
    """Full binary trees. Node i has the children 2i and 2i + 1, and the root is 1."""

    feature: Array  # i32[trees, 2 ** depth]
    threshold: Array  # f32[trees, 2 ** depth], the second child takes what is above it
    leaves: Array  # f32[trees, 2 ** depth]

    def values(self, features: Array) -> Array:
        x = jnp.asarray(features)

        # Every node is tested. On a CPU that is quicker than looking up the one that counts.
        def one(tree: Forest) -> Array:
            def below(node: int) -> Array:
                if node >= len(tree.leaves):
                    return tree.leaves[node - len(tree.leaves)]
                above = read(x, tree.feature[node]) > tree.threshold[node]
                return jnp.where(above, below(2 * node + 1), below(2 * node))

            return below(1)

        return lax.map(one, self).sum(axis=0)

    def scores(self, options: Options) -> Array:
        return backups(options, self.values(options.features))


class Mart(Settings):
    trees: Annotated[int, Field(ge=1, le=10_000)] = 60
    depth: Annotated[int, Field(ge=1, le=6, description="The depth of each tree.")] = 3
    rate: Annotated[float, Field(gt=0, le=1, description="The shrinkage of each tree.")] = 0.3

    def fit(self, batch: Batch, seed: int) -> Forest:
        model = GradientBoostingRegressor(
            n_estimators=self.trees,
            max_depth=self.depth,
            learning_rate=self.rate,
            init="zero",
            random_state=seed,
        )
        value = batch.in_units().value  # scikit-learn does not split on a tiny variance
        forest = export(model.fit(batch.features, value - value.mean()))
        leaves = forest.leaves + np.float32(value.mean() / self.trees)
        return forest._replace(leaves=leaves * np.float32(batch.unit))


def export(model: GradientBoostingRegressor) -> Forest:
    """For a model that starts from zero. An early leaf is repeated down to the full depth."""
    tables = []
    for tree in (x.tree_ for x in model.estimators_[:, 0]):
        children = np.column_stack([tree.children_left, tree.children_right])
        children = np.where(children < 0, np.arange(len(children))[:, None], children)
        levels = [np.zeros(1, int)] * 2
        for _ in range(model.max_depth):
            levels.append(children[levels[-1]].ravel())
        inner, leaves = np.concatenate(levels[:-1]), tree.value[levels[-1], 0, 0]
        tables.append(
            (tree.feature[inner].clip(0), tree.threshold[inner], leaves * model.learning_rate)
        )
    feature, threshold, leaves = map(np.array, zip(*tables, strict=True))
    return Forest._make([np.int32(feature), np.float32(threshold), np.float32(leaves)])
