import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import softmax

from envs_jax.noise import gumbel
from hassle_jax.learning.advantage import Level
from hassle_jax.learning.exploration import boltzmann, temperature_at
from helpers import assert_rate, random_words


def choices(values, temperature):
    noise = gumbel(jnp.asarray(random_words(200_000, len(values))))
    return np.asarray(jax.vmap(boltzmann, (None, None, 0))(jnp.float32(values), temperature, noise))


@pytest.mark.parametrize("values", [[0, 0, 0], [0.1, 0.15, -0.05], [-np.inf, 90, 90.02, -np.inf]])
def test_choices_follow_the_softmax(values):
    drawn = choices(values, 0.033)
    for i, chance in enumerate(softmax(np.array(values) / 0.033)):
        assert_rate(drawn == i, chance)


def test_diverged_values_still_give_an_index_in_range():
    assert set(choices([np.nan] * 3, 1.0)) == {0}


@pytest.mark.parametrize(("time", "expected"), [(0, 0.9), (50, 0.3), (100, 0.1), (1e9, 0.1)])
def test_cooling(time, expected):
    level = Level(alpha=0, gamma=0, kappa=1, temperature=0.1, heat=9, cooling_steps=100)
    assert temperature_at(level, jnp.float32(time)) == pytest.approx(expected)
