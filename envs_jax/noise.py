"""Random variables from random 32-bit words.

Environments and agents turn words into noise in functions that do not see their state. The caller
can then draw the noise of many steps at once, which costs far less than a key split at every step.
"""

from collections.abc import Callable
from functools import cache
from statistics import NormalDist
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

QUANTILES = 4096


class Sampler(NamedTuple):
    """Makes the noise of one call."""

    words: int
    draw: Callable[[Array], Any]  # from u32[words] to any pytree

    def sample(self, key: Array) -> Any:
        return self.draw(jax.random.bits(key, (self.words,), jnp.uint32))


NO_NOISE = Sampler(0, lambda words: None)


def uniform(word: Array) -> Array:
    """Uniform strictly between 0 and 1, at a resolution of 2**-23."""
    return ((word >> 9).astype(jnp.int32).astype(jnp.float32) + 0.5) * 2.0**-23


def below(word: Array, n: int) -> Array:
    """Uniform in range(n), to within n / 2**32."""
    return (word % jnp.uint32(n)).astype(jnp.int32)


def mishap(word: Array, p: ArrayLike, kinds: int) -> Array:
    """With probability p, uniform in range(kinds). Otherwise `kinds`, which means none."""
    # Given u < p, u / p is uniform again.
    return jnp.minimum(uniform(word) / p * kinds, kinds).astype(jnp.int32)


def gumbel(word: Array) -> Array:
    """Standard Gumbel."""
    return -jnp.log(-jnp.log(uniform(word)))


def normal_pairs(words: Array) -> Array:
    """Two standard normals per word: each one of 4,096 quantiles, which cuts the tails at 3.67."""
    index = jnp.concatenate([words, words >> 16]) % QUANTILES
    return jnp.asarray(_quantiles()).at[index].get(mode="promise_in_bounds")


@cache
def _quantiles() -> np.ndarray:
    levels = (np.arange(QUANTILES) + 0.5) / QUANTILES
    return np.array([NormalDist().inv_cdf(p) for p in levels.tolist()], np.float32)
