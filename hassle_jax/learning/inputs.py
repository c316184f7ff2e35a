"""From an environment's features to a network's inputs."""

from dataclasses import dataclass, field
from typing import Annotated, Literal, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from pydantic import Field

from envs_jax._config.settings import STATIC, Real
from envs_jax.interface import Spec

UNIT = 500  # cells; with raw distances, the paper's learning rates diverge

Gains = Annotated[
    dict[str, Real], Field(description="factor on a group of a network's sensor inputs")
]
DistanceCode = Annotated[
    Literal["linear", "inverse"],
    STATIC,
    Field(description=f"a distance d enters a network as d/{UNIT}, or as 1/d"),
]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Inputs:
    gains: Array | np.ndarray  # f32[features]
    inverted: int = field(metadata={"static": True})  # features, from the first, to turn back to d

    @classmethod
    def build(cls, gains: Gains, code: DistanceCode, spec: Spec) -> Self:
        """A group without a gain is left as it is."""
        groups, inverted = spec.feature_groups, spec.inverse_distances * (code == "linear")
        each = np.repeat([float(gains.get(name, 1)) for name in groups], list(groups.values()))
        each[:inverted] /= UNIT
        return cls(each.astype(np.float32), inverted)

    @property
    def size(self) -> int:
        return len(self.gains)

    def __call__(self, features: Array) -> Array:
        if self.inverted:
            features = jnp.where(np.arange(self.size) < self.inverted, 1 / features, features)
        return self.gains * features
