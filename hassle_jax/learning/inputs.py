"""Scaling of an environment's features."""

from typing import Annotated

import numpy as np
from pydantic import Field

from envs_jax.interface import Spec
from envs_jax.settings import Real

Gains = Annotated[
    dict[str, Real], Field(description="factor on a group of a network's sensor inputs")
]


def per_feature(gains: Gains, spec: Spec) -> np.ndarray:
    """f32[features]. A group without a gain is left as it is."""
    groups = spec.feature_groups
    return np.repeat([gains.get(name, 1) for name in groups], list(groups.values())).astype(
        np.float32
    )
