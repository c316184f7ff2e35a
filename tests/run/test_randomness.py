import jax.numpy as jnp
import numpy as np
from jax.extend.random import threefry2x32_p

from hassle_jax.run.randomness import OPTION, STEP, Clock, threefry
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
