"""Long horizons and the scale of rewards, in `plan`."""

from dataclasses import replace

import numpy as np
import pytest

import hassle_jax
from envs_jax.sensing import Comdp, examples, parse_pomdp
from hassle_jax.run.placement import Placement
from hassle_jax.sensing.comdp.rollouts import Rollouts
from hassle_jax.sensing.comdp.sparse_beliefs import SparseBeliefs

pytestmark = pytest.mark.once


def waiting(p, discount=1, reward=-1):
    """The wait ends by that probability at each step, and nothing shows when."""
    moves = [[1 - p, p], [0, 1]]
    return Comdp.build([moves], [np.ones((2, 1))], [[reward], [0]], discount, start=[1, 0])


def plan(model, method="mdp", **options):
    return hassle_jax.plan(model, method, episodes=2, progress=False, **options)


@pytest.mark.parametrize(
    ("p", "discount", "reward", "right"),
    [
        (0.002, 1, -1, -500),
        (0.002, 1, 1, 500),
        (0.002, 1, -1e-15, -5e-13),
        (0, 0.95, -1, -20),
        (0, 0.95, 1e-15, 2e-14),
    ],
)
def test_the_return_counts_the_whole_wait(p, discount, reward, right):
    found = plan(waiting(p, discount, reward))
    value, low, high, _ = found.mean_return
    assert (found.bound, value) == pytest.approx((right, right), rel=1e-4, abs=0)
    assert low <= right <= high
    assert value <= found.bound + 1e-12 * abs(right)
    assert not found.cut_short


def test_a_wait_beyond_the_longest_horizon_is_estimated_and_named():
    found = plan(waiting(0, 0.99999))
    assert found.mean_return.value == pytest.approx(-100_000, rel=1e-4)
    assert found.figures()["tail"] == pytest.approx(-100_000 / np.e, rel=1e-3)
    assert "later rewards are estimated at -36,7" in repr(found)


def test_a_horizon_that_is_given_holds_and_the_cut_is_named():
    found = plan(waiting(0.002), horizon=100)
    assert found.mean_return.value == pytest.approx(-500 * (1 - 0.998**100), rel=1e-4)
    assert found.figures()["cut_short"]
    assert "later rewards are missing" in repr(found)


def test_a_prize_after_the_discount_has_faded_counts():
    moves, reward = np.eye(22)[[*range(1, 22), 21]], np.eye(22)[:, [20]] * 2**20
    model = Comdp.build([moves], [np.ones((22, 1))], reward, 0.5, start=np.eye(22)[0])
    assert plan(model).mean_return.value == pytest.approx(1, rel=1e-5)


def test_a_policy_that_never_ends_is_named_although_the_values_expect_an_end():
    """Waiting costs 1, and a blind guess is worse for as long as the state is thought to show."""
    stay, leave, reward = np.eye(3), np.eye(3)[[2, 2, 2]], [[-1, 0, -50], [-1, -50, 0], [0, 0, 0]]
    model = Comdp.build([stay, leave, leave], [np.ones((3, 1))] * 3, reward, 1, start=[0.5, 0.5, 0])
    found = plan(model)
    assert (found.cut_short, found.unfinished, found.tail) == (True, 1, 0)


def test_a_list_of_states_gives_the_tail_too():
    model, q = waiting(0.002), np.array([[-500.0], [0]])
    stats = Rollouts(model, q, False, 100, 1, 0, Placement.choose()).simulate(
        SparseBeliefs.build(model, q), 1
    )
    assert [*stats.nonterminal, *stats.final_value] == pytest.approx(
        0.998**100 * np.array([1, -500]), 1e-4
    )


@pytest.mark.parametrize("method", ["even", "chain"])
def test_the_scale_of_the_rewards_changes_no_choice(method):
    model, scale = parse_pomdp(examples.skier(price=3)), 2.0**-50
    sensors = [x._replace(cost=scale * x.cost) for x in model.sensors]
    plain, tiny = (
        plan(x, method)
        for x in (model, replace(model, reward=scale * model.reward, sensors=sensors))
    )
    np.testing.assert_allclose(tiny.q / scale, plain.q, rtol=1e-9)
    np.testing.assert_allclose(tiny.returns / scale, plain.returns, rtol=1e-6)
