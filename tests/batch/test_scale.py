"""The scale of the rewards changes no policy, and a fit that went wrong says so."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
import pytest

import hassle_jax
from envs_jax.paths import Options
from hassle_jax.batch.interface import Batch
from hassle_jax.batch.presets import FITTERS

pytestmark = pytest.mark.once
QUICK = {"explore.rounds": 4, "explore.episodes": 32, "explore.trails": 16}


class Line(NamedTuple):
    """Walk to cell 12. From the 20 starts that takes 106 steps."""

    cost: np.float32
    stride: np.float32 = np.float32(1)
    horizon = 30
    starts = 20

    def start(self, number):
        return number

    def options(self, cell):
        to = cell + jnp.array([-1, 1])
        features, reward = self.stride * jnp.float32(to)[None], -self.cost * jnp.ones(2)
        return Options(features, reward, to == 12, jnp.full(2, cell != 12))

    def step(self, cell, action):
        return cell + 2 * action - 1

    def payoff(self, cell):
        return jnp.float32(0)


class Fixed(NamedTuple):
    """A fitter that is its own value function."""

    weight: np.float32

    def fit(self, batch, seed):
        return self

    def scores(self, options):
        return self.weight * options.features[0]


def fit(fitter, cost=1, stride=1, **changes):
    line = Line(np.float32(cost), np.float32(stride))
    return hassle_jax.fit_values(line, fitter, settings=QUICK | changes, progress=False)


def steps(done):
    return (done.episodes.action >= 0).sum()


@pytest.mark.parametrize("fitter", sorted(set(FITTERS) - {"tree-bellman", "tree-advantage"}))
def test_every_fitter_finds_the_way_at_every_scale(fitter):
    changes = {"fitter.steps": 300} if fitter == "network" else {}
    runs = [fit(fitter, cost, **changes) for cost in (1e-12, 0.001, 1, 1e6)]
    assert [(steps(x), x.failed) for x in runs] == [(106, False)] * 4


@pytest.mark.parametrize("stride", [0.001, 1000])
def test_kernels_take_their_width_from_the_features(stride):
    assert steps(fit("lp-bellman", stride=stride)) == 106


def test_the_unit_and_what_counts_as_a_tie():
    def batch(reward, value):
        first = np.zeros(2, int)
        return Batch(
            np.zeros((2, 1)), np.array(reward), first > 0, np.array(value), first, first - 1
        )

    assert batch([0.0, -5], [20.0, 20]).typical_reward() == 5
    assert batch([0.0, 0], [0.0, 7]).typical_reward() == 7
    assert batch([0.0, 0], [0.0, 0]).typical_reward() == 1
    assert not batch([0.1 + 0.2, 0], [-0.3, 0])._replace(unit=0.1).gap.any()


def test_small_returns_keep_their_digits():
    assert "-0.00053" in repr(fit("tree-supervised", 1e-4))


def test_a_value_function_that_misses_the_known_paths_is_reported():
    done = fit(Fixed(np.float32(-1)))
    assert done.figures()["failed"]
    assert "The fit failed" in repr(done)


@pytest.mark.parametrize("weight", [np.nan, np.inf, 3e38, -3e38])
def test_divergence_is_reported(weight):
    with pytest.raises(hassle_jax.InputError, match="diverged"):
        fit(Fixed(np.float32(weight)))


def test_a_problem_s_own_infinity_is_named():
    with pytest.raises(hassle_jax.InputError, match="gave a reward that is NaN or infinite"):
        fit("tree-supervised", np.inf)
