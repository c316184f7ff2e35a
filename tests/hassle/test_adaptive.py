"""The learned metric, the wide codebook, confirmation, the search and the scale of rewards."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from envs_jax.noise import gumbel
from hassle_jax.hassle_tuned import metric
from hassle_jax.hassle_tuned.codebook import WideCodebook
from hassle_jax.hassle_tuned.perception import Percept, PlacePerception
from hassle_jax.hassle_tuned.rewards import RewardScale
from hassle_jax.hassle_tuned.search import SearchSettings, Walk
from hassle_jax.learning import aravq
from hassle_jax.learning.attempt import Attempt
from helpers import assert_rate, random_words


def test_the_metric_is_mahalanobis_over_the_first_ordinary_moves():
    kinds = np.float32([[1, 0, -1], [-1, 0, 1], [0, 1, 0], [0, 0, 0], [5, 1, 7]])
    moves = np.random.default_rng(0).choice(kinds, metric.WARM_UP + 500)
    learned, _ = jax.lax.scan(lambda m, x: (m.learn(x), None), metric.Metric.init(3), moves)
    early = moves[: metric.WARM_UP]
    ordinary = early[np.abs(early).max(axis=1) == 1].astype(float)
    covariance = (ordinary.T @ ordinary + metric.RIDGE * np.eye(3)) / (len(ordinary) + 1)
    for x in np.float32([[1, 0, -1], [0, 1, 0], [1, 0, 0], [30, -4, -30]]):
        expected = np.sqrt(x @ np.linalg.solve(covariance, x))
        assert np.linalg.norm(learned.embed(x)) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("hlos", [2, 9, 65])
def test_both_codebooks_classify_alike(hlos):
    places = np.random.default_rng(hlos).uniform(0, 100, (500, 3)).astype(np.float32)
    (book, found), (wide, found_too) = (
        jax.lax.scan(lambda b, x: aravq.classify(b, x, 20.0, False), kind.init(hlos, 3), places)
        for kind in (aravq.Codebook, WideCodebook)
    )
    assert book.size == wide.size == hlos
    np.testing.assert_array_equal(found, found_too)
    np.testing.assert_array_equal(book.models, wide.models.T)


@pytest.mark.parametrize(
    ("before", "seen", "believed"), [(1, 2, 2), (1, 0, 0), (1, 3, 1), (4, 3, 1), (3, 3, 3)]
)
def test_only_the_subgoal_and_the_goal_are_believed_at_once(before, seen, believed):
    attempt = Attempt.begin(*jnp.int32([1, 2, 0]))
    perception = PlacePerception(None, 0.05, "on_change", place_size=1, confirms=True)
    last = Percept(None, None, None, seen=before)
    assert perception.believe(jnp.int32(seen), last, attempt) == believed


@pytest.mark.parametrize(("moved", "probability"), [(True, 0.8), (False, 1 / 3)])
def test_the_search_repeats_an_action_that_moved(moved, probability):
    walk, settings = Walk(True, 0).after_step(2, moved), SearchSettings(momentum=np.log(8))
    act = jax.vmap(lambda noise: walk.act(settings, noise))
    assert_rate(act(gumbel(random_words(20_000, 3))) == 2, probability)


def scaled(before, reward, terminated=False):
    scale, _ = jax.lax.scan(
        lambda g, r: g.read(r, False, 0.9), RewardScale.init(), jnp.float32(before)
    )
    scale, surplus = scale.read(reward, terminated, 0.9)
    return float(surplus), bool(scale.stands_out(surplus)), float(scale.penalty(surplus))


@pytest.mark.parametrize(
    ("before", "reward", "terminated", "expected"),
    [
        ([0] * 9, 4, True, (4, True, 0)),
        ([0] * 9, 0, False, (0, False, 0)),
        ([0] * 8 + [4], -1, False, (-1, False, 0.25)),
        ([-1] * 9, -1, False, (0, False, 0)),
        ([-1] * 9, 0, False, (1, True, 0)),
        ([-1] * 9, -1, True, (9, True, 0)),  # it is spared 0.9 + 0.81 + ...
        ([1] * 9, 1, True, (-9, False, 1)),
        (np.linspace(1, 2, 9), 1.8, False, (1.8, False, 0)),  # no reward is the usual one
        (np.linspace(1, 2, 9), 5, False, (5, True, 0)),
    ],
)
def test_surplus_goal_and_harm(before, reward, terminated, expected):
    assert scaled(before, reward, terminated) == pytest.approx(expected, rel=1e-5)
