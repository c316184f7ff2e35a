"""From an environment's features to a network's inputs."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal, Self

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
        xp = array_module(*gains.values())
        each = xp.array([gains.get(name, 1.0) for name in groups])
        each = each[np.repeat(np.arange(len(groups)), list(groups.values()))]
        each = each / np.where(np.arange(len(each)) < inverted, UNIT, 1)
        return cls(each.astype(np.float32), inverted)

    def extended(self, count: int, gain: float) -> Self:
        """With more inputs at the end."""
        xp = array_module(self.gains, gain)
        return replace(self, gains=xp.append(self.gains, xp.full(count, gain, np.float32)))

    @property
    def size(self) -> int:
        return len(self.gains)

    def __call__(self, features: Array) -> Array:
        if self.inverted:
            features = jnp.where(np.arange(self.size) < self.inverted, 1 / features, features)
        return self.gains * features


def array_module(*values: Any) -> Any:
    """NumPy, which needs no compilation, unless a user's `jit` or `vmap` traces a gain."""
    return jnp if any(isinstance(x, Array) for x in values) else np


def unused_code(spec: Spec) -> dict[str, str]:
    """See `Settings.unused`."""
    return {} if spec.inverse_distances else {"distance_code": "this world senses no distances"}
