import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.random import threefry2x32_p
from scipy import stats

from hassle_jax.run.randomness import OPTION, STEP, Clock, threefry, uniforms
from helpers import assert_rate, random_words


def test_threefry_is_jaxs():
    words = jnp.asarray(random_words(4, 1000))
    np.testing.assert_array_equal(threefry(*words), threefry2x32_p.bind(*words))


def test_no_two_seeds_pages_steps_or_streams_share_words():
    offsets = jnp.int32([0, 1, 2, 65_535])
    clocks = [Clock(np.uint32(seed), np.uint32(page)) for seed in (0, 1) for page in (0, 1, 2**20)]
    words = [clock.bulk_words(STEP, offsets, 7).ravel() for clock in clocks]
    words += [clock.words(OPTION, offset, 18) for clock in clocks for offset in offsets]
    words = np.concatenate(words)
    assert len(set(words)) == len(words) == 6 * 4 * (7 + 18)
    assert_rate(np.unpackbits(words.view(np.uint8)), 0.5)


def test_uniforms_are_uncorrelated_across_seeds_streams_steps_and_entries():
    steps = jnp.arange(20_000)
    draw = jax.vmap(uniforms, (None, None, 0, None))
    x = np.hstack([draw(np.uint32(seed), stream, steps, 5) for seed in (0, 1) for stream in (0, 1)])
    assert stats.kstest(x.ravel(), "uniform").pvalue > 0.001
    with_next_step = np.hstack([x[:-1], x[1:]])
    assert np.abs(np.corrcoef(with_next_step.T) - np.eye(40)).max() < 4.5 / len(x) ** 0.5
