import jax
import numpy as np
import pytest

from envs_jax._config.errors import InputError
from envs_jax.finite import Finite, Mdp, taxi, two_rooms
from helpers import assert_rate, draws


@pytest.mark.parametrize(
    ("settings", "best"),
    [
        ({}, 8.555),
        ({"slip": 0.2}, 5.148522),
        ({"slip": 0.2, "fickle": 0.3}, 5.614326),
        ({"rules": "gymnasium"}, 7.93),
        ({"rules": "gymnasium", "slip": 0.2}, 3.954575),
    ],
)
def test_optimal_returns_of_taxi(settings, best):
    assert taxi(**settings).optimal_return() == pytest.approx(best, abs=1e-6)


def test_optimal_return_of_the_two_rooms():
    assert two_rooms().optimal_return() == pytest.approx(-190 / 28)


@pytest.mark.parametrize("rainy", [False, True])
def test_gymnasium_s_rules_give_its_table(rainy):
    theirs = pytest.importorskip("gymnasium").make("Taxi-v4", is_rainy=rainy).unwrapped
    ours = taxi(rules="gymnasium", slip=0.2 * rainy)
    np.testing.assert_allclose(ours.start, theirs.initial_state_distrib)
    for state, action in np.ndindex(500, 6):
        chances = {}
        for chance, *outcome in theirs.P[state][action]:
            chances[*outcome] = chances.get(tuple(outcome), 0) + chance
        rows = zip(
            *(
                x[state, action].tolist()
                for x in (ours.chance, ours.after, ours.reward, ours.terminal)
            ),
            strict=True,
        )
        assert {tuple(outcome): p for p, *outcome in rows if p} == pytest.approx(chances)


def test_fuel_by_hand():
    mdp = taxi(fuel=True)

    def step(action, *state):
        at = np.ravel_multi_index(state, (5, 5, 5, 4, 15)), action, 0
        return *np.unravel_index(mdp.after[at], (5, 5, 5, 4, 15)), mdp.reward[at], mdp.terminal[at]

    assert step(1, 0, 0, 1, 2, 5) == (0, 0, 1, 2, 4, -1, False)  # into the wall
    assert step(0, 2, 2, 1, 2, 1) == (3, 2, 1, 2, 0, -21, True)
    assert step(6, 3, 2, 1, 2, 1) == (3, 2, 1, 2, 14, -1, False)
    assert step(6, 2, 2, 1, 2, 1) == (2, 2, 1, 2, 1, -10, False)


def test_the_environment_draws_from_the_tables():
    env = Finite.build(taxi(slip=0.2, fickle=0.3), timeout=1)
    states, seen = jax.vmap(env.reset)(draws(env.reset_noise, 40_000))
    assert_rate(seen.place[:, 2] == seen.place[:, 3], 1 / 4)
    assert (states.number >= 500).all()  # the passenger is still unsure
    aboard = jax.tree.map(lambda x: x[0], states)._replace(
        number=500 + ((2 * 5 + 2) * 5 + 4) * 4 + 1
    )
    _, outcome = jax.vmap(env.step, (None, None, 0))(aboard, 1, draws(env.step_noise, 40_000, 1))
    row, column, _, destination = outcome.observation.place.T
    assert_rate(row == 1, 0.8)
    assert_rate((column == 3) & (destination == 0), 0.1 * 0.1)
    assert outcome.truncated.all()
    assert (outcome.observation.features.sum(axis=1) == 4).all()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rules": lambda s, a: [(0.5, s, 0, True)]}, "add up to 1"),
        ({"rules": lambda s, a: [(1, (2,), 0, True)]}, "which is no state"),
        ({"rules": lambda s, a: [(1, s, np.nan, True)]}, "not finite where x=0"),
        ({"rules": lambda s, a: (1, s, 0, True)}, r"rules\(state, action\) failed"),
        ({"start": lambda s: 0}, "some state more than 0"),
        ({"variables": {"x": 2000, "y": 2000}}, "the limit is 1,000,000"),
        ({"variables": {"x": 0}}, "number of values"),
        ({"actions": 0}, "actions"),
    ],
)
def test_bad_worlds(changes, message):
    good = {
        "variables": {"x": 2},
        "actions": 1,
        "rules": lambda s, a: [(1, s, 0, True)],
        "start": bool,
    }
    with pytest.raises(InputError, match=message):
        Mdp.build(**good | changes)


def test_a_world_that_never_ends_has_no_optimal_return():
    assert Mdp.build({"x": 1}, 1, lambda s, a: [(1, s, 1, False)], bool).optimal_return() is None
