import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from envs_jax import noise
from helpers import assert_rate, random_words

WORDS = random_words(100_000)
EXTREMES = np.uint32([0, 2**32 - 1])


@pytest.mark.parametrize(
    ("draw", "law"),
    [
        (noise.uniform, stats.uniform),
        (noise.gumbel, stats.gumbel_r),
        (noise.normal_pairs, stats.norm),
    ],
)
def test_distributions(draw, law):
    assert stats.kstest(np.asarray(draw(jnp.asarray(WORDS))), law.cdf).pvalue > 0.001
    assert np.isfinite(draw(jnp.asarray(EXTREMES))).all()


@pytest.mark.parametrize("p", [0, 0.01, 0.5, 1])
def test_mishaps_are_equally_likely(p):
    kind = noise.mishap(jnp.asarray(np.append(WORDS, EXTREMES)), p, 4)
    for k in range(4):
        assert_rate(kind == k, p / 4)
    assert_rate(kind == 4, 1 - p)
