import chex
import jax
import numpy as np

from envs_jax.office import make, parse_map
from envs_jax.office.env import FORWARD
from envs_jax.rollouts import rollout
from helpers import TWO_ROOMS, assert_rate

KEYS = jax.random.split(jax.random.key(0), 8)


def test_random_rollouts_under_vmap_reset_at_each_end():
    env = make(parse_map(TWO_ROOMS), timeout=50)
    seen, action, outcome = jax.jit(jax.vmap(lambda key: rollout(env, key, 2000)))(KEYS)
    chex.assert_shape(seen.features, (8, 2000, 16))
    assert_rate(action == 2, 1 / 3)
    over = np.asarray(outcome.terminated | outcome.truncated)
    goes_on = (seen.place[:, 1:] == outcome.observation.place[:, :-1]).all(axis=-1)
    np.testing.assert_array_equal(goes_on, ~over[:, :-1])
    assert np.diff(np.flatnonzero(over[0])).max() == 50
    np.testing.assert_array_equal(outcome.reward, 4 * outcome.terminated)


def test_a_policy_chooses_the_actions():
    env = make(parse_map("#######\n#....G#\n#######"), slip=0, timeout=9)

    def east(observation, key):
        return jax.numpy.where(observation.features[13] == 1, FORWARD, 1)

    outcome = rollout(env, KEYS[0], 500, east).outcome
    assert outcome.goal.sum() >= 500 // 7
    assert not outcome.truncated.any()
