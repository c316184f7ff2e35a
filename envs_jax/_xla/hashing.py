"""Multiplicative hashing, for tables whose keys are too many to list."""

import jax.numpy as jnp
import numpy as np
from jax import Array

GOLDEN = np.uint32(0x9E3779B1)  # 2**32 over the golden ratio


def mix(word: Array) -> Array:
    word *= GOLDEN
    return word ^ word >> 15


def fingerprint(numbers: Array) -> Array:
    """u32[], a hash of the whole numbers along the last axis."""
    salts = np.arange(1, numbers.shape[-1] + 1, dtype=np.uint32) * GOLDEN
    return mix(mix(mix(numbers.astype(jnp.uint32) + salts)).sum(axis=-1, dtype=jnp.uint32))
