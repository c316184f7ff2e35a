import jax
import jax.numpy as jnp
import numpy as np
import pytest

from envs_jax.interface import Observation, Outcome
from hassle_jax.hassle.presets import PRESETS
from hassle_jax.learning import aravq
from helpers import assert_rate, draws, office


def test_aravq_allocates_beyond_delta_until_it_is_full():
    book, found = aravq.Codebook.init(hlos=4, place_size=2), []
    for place in [0, 0], [3, 4], [3, 4.1], [1, 1], [20, 0], [50, 0], [3, 3]:
        book, hlo = aravq.classify(book, jnp.float32(place), delta=5.0, at_goal=False)
        found.append(int(hlo))
    assert found == [1, 1, 2, 1, 3, 3, 2]
    np.testing.assert_allclose(book.models, [[0, 0], [3, 4.1], [20, 0]])


def test_the_goal_has_its_own_hlo_and_allocates_none():
    book, hlo = aravq.classify(
        aravq.Codebook.init(4, 2), jnp.float32([9, 9]), delta=5.0, at_goal=True
    )
    assert (hlo, book.size) == (0, 1)


def perceived(mode, place, terminated=False):
    """What is seen, many times over, on a step from HLO 4 of four allocated ones."""
    agent = PRESETS["paper"].model_copy(update={"hlo_noise_mode": mode}).build(office().spec)
    _, carry = agent.init(jax.random.key(0))
    for distance in 100, 200, 300, 400:
        carry = agent.begin_episode(
            carry, Observation(jnp.zeros(16), jnp.full(4, float(distance)), 0)
        )
    observation = Observation(jnp.zeros(16), jnp.full(4, float(place)), 0)
    outcome = Outcome(observation, jnp.float32(0), jnp.bool(terminated), jnp.bool(False), None)
    step = jax.jit(jax.vmap(lambda noise: agent.learn(carry, 0, outcome, noise)[0].attempt.seen))
    return np.asarray(step(draws(agent.step_noise, 200_000)))


@pytest.mark.parametrize(("mode", "true"), [("on_change", 2), ("every_step", 4)])
def test_five_percent_are_drawn_among_the_allocated_hlos(mode, true):
    seen = perceived(mode, 100 * true)
    assert set(seen) == {1, 2, 3, 4}
    for hlo in range(1, 5):
        assert_rate(seen == hlo, 0.05 / 4 + 0.95 * (hlo == true))


def test_on_change_leaves_an_unchanged_hlo_alone():
    assert set(perceived("on_change", 400)) == {4}


def test_the_goal_is_never_misperceived():
    assert set(perceived("every_step", 200, terminated=True)) == {0}
