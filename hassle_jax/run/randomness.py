"""The source of noise in compiled code: Threefry, keyed by the seed and counting the steps."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from envs_jax.noise import uniform

PAGE = 2**16
"""A step is (page, offset), so that compiled code counts past 2**32 with 32-bit integers."""

INIT, STEP, OPTION, RESET = range(4)  # independent streams


class Clock(NamedTuple):
    seed: Array  # u32[]
    page: Array  # u32[]

    def time(self, offset: Array) -> Array:
        return self.page.astype(jnp.float32) * PAGE + offset.astype(jnp.float32)

    def words(self, stream: int, offset: Array, count: int) -> Array:
        """u32[count] for one step. A word per call of the cipher keeps this in one kernel."""
        a, b = self._cipher(stream, offset, jnp.arange(count, dtype=jnp.uint32))
        return a ^ b

    def bulk_words(self, stream: int, offsets: Array, count: int) -> Array:
        """u32[count, steps] for many steps, at two words per call of the cipher."""
        pairs = jnp.arange((count + 1) // 2, dtype=jnp.uint32)
        return jnp.concatenate(_together(*self._cipher(stream, offsets, pairs[:, None])))[:count]

    def _cipher(self, stream: int, offset: Array, index: Array) -> tuple[Array, Array]:
        return threefry(
            self.seed, jnp.uint32(stream), self.page, index * PAGE + offset.astype(jnp.uint32)
        )


def init_key(seed: Array) -> Array:
    return jax.random.wrap_key_data(jnp.stack([seed, jnp.uint32(INIT)]), impl="threefry2x32")


def uniforms(seed: Array, stream: Array | int, step: Array, count: int) -> Array:
    """f32[count] in (0, 1), for loops outside the runner. Streams are independent of each other."""
    pairs = jnp.arange((count + 1) // 2, dtype=jnp.uint32)
    words = threefry(seed, pairs, jnp.uint32(stream), jnp.uint32(step))
    return uniform(jnp.concatenate(_together(*words))[:count])


def threefry(key0: Array, key1: Array, x0: Array, x1: Array) -> tuple[Array, Array]:
    """Threefry-2x32-20 (Salmon et al., 2011), bit for bit JAX's own generator.

    On a CPU, JAX lowers it to a loop over rounds that passes through memory, at 2.5 times the cost.
    """
    keys = key0, key1, key0 ^ key1 ^ 0x1BD11BDA
    x0, x1 = x0 + key0, x1 + key1
    for i in range(1, 6):
        for r in (13, 15, 26, 6) if i % 2 else (17, 29, 16, 24):
            x0 = x0 + x1
            x1 = x0 ^ (x1 << r | x1 >> (32 - r))
        x0, x1 = x0 + keys[i % 3], x1 + keys[(i + 1) % 3] + i
    return x0, x1


def _together(a: Array, b: Array) -> tuple[Array, Array]:
    """Returns (a, b) from a single kernel.

    XLA:CPU would run all 20 rounds once more for each use of either half. A reduction of two arrays
    is the only operation that it gives two outputs, so this one ORs each half with zeros.
    """
    padded = tuple(jnp.stack([x, jnp.zeros_like(x)]) for x in (a, b))
    zero = jnp.uint32(0)
    return lax.reduce(padded, (zero, zero), lambda x, y: (x[0] | y[0], x[1] | y[1]), (0,))
