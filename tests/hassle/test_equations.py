"""Equations 1 to 5 against cases worked by hand."""

import jax.numpy as jnp
import numpy as np
import pytest

from envs_jax.interface import Observation, Outcome
from hassle_jax.hassle import subpolicies
from hassle_jax.learning import capabilities, high_level
from hassle_jax.learning.advantage import Level
from hassle_jax.learning.aravq import Codebook
from hassle_jax.learning.attempt import Attempt
from hassle_jax.learning.high_values import Table
from hassle_jax.learning.inputs import Inputs
from hassle_jax.learning.linear import Linear
from hassle_jax.learning.perception import Percept

LEVEL = Level(alpha=0.1, gamma=0.9, kappa=0.5, temperature=1)
YES, NO = np.True_, np.False_
# HLO 4 is not allocated. Its 9s, and those of the diagonal, must never enter a maximum.
HIGH = np.float32([[9, 9, 9, 9, 9], [0.5, 9, 1, 2, 9], [3, 1, 9, 0, 9], [1, 1, 1, 9, 9], [9] * 5])


def attempt(start, subgoal, seen, duration=2, reward=0.0):
    return Attempt(*jnp.int32([start, subgoal, 1, seen, duration]), jnp.float32(reward))


def changes(before, after):
    return {
        tuple(i): pytest.approx(float(after[*i])) for i in np.argwhere(before != after).tolist()
    }


def learn_high(attempt, ended=YES):
    high, values = high_level.AllSubgoals(LEVEL, Table(0, hlos=5), hlos=5), jnp.asarray(HIGH)
    choice = high_level.Choice(attempt.start, values[attempt.start], attempt.subgoal)
    percept = Percept(Codebook(None, size=np.int32(4)), hlo=attempt.seen)
    return changes(HIGH, high.learn(values, choice, attempt, percept, ended))


def test_equation_1_for_a_subgoal_that_was_reached():
    # V = 2, V' = 3: 1 + 0.1 * (2 + (0 + 0.9 * 3 - 2) / 0.5 - 1)
    assert learn_high(attempt(1, 2, seen=2)) == {(1, 2): 1.24}


def test_equation_1_does_not_bootstrap_from_the_goal():
    # 0.5 + 0.1 * (2 + (4 - 2) / 0.5 - 0.5)
    assert learn_high(attempt(1, 0, seen=0, reward=4)) == {(1, 0): 1.05}


def test_equations_1_and_2_when_another_hlo_was_reached():
    assert learn_high(attempt(1, 3, seen=2)) == {(1, 2): 1.24, (1, 3): 1.8}


def test_only_equation_2_after_a_time_out():
    assert learn_high(attempt(1, 3, seen=1)) == {(1, 3): 1.8}


def test_a_time_out_leaves_nothing_for_a_trace():
    update = high_level.advantage_update(LEVEL, HIGH[1], 2.0, attempt(1, 3, seen=1), np.int32(4))
    assert (update.reached, update.step, update.trace) == (-1, 0, 0)


def test_the_high_level_waits_for_the_end_of_the_attempt():
    assert learn_high(attempt(1, 3, seen=2), ended=NO) == {}


@pytest.mark.parametrize(
    ("seen", "ended", "expected"),
    [
        (2, YES, {(1, 2, 1): 0.562}),  # 0.5 + 0.2 * (0.9**2 - 0.5)
        (3, YES, {(1, 3, 1): 0.562, (1, 2, 1): 0.495}),  # 0.5 + 0.01 * (0 - 0.5)
        (1, YES, {(1, 2, 1): 0.495}),
        (3, NO, {}),
    ],
)
def test_equations_3_and_4(seen, ended, expected):
    settings = capabilities.CapabilitySettings(
        alpha_reached=0.2, alpha_missed=0.01, gamma=0.9, temperature=1
    )
    table = jnp.full((4, 4, 2), 0.5)
    assert (
        changes(table, capabilities.learn(settings, table, attempt(1, 2, seen), ended)) == expected
    )


@pytest.mark.parametrize(
    ("seen", "step"),
    [
        (1, 0.145),  # under way: 0.1 * (2 + (0.9 * 2.25 - 2) / 0.5 - 0.6)
        (2, -0.06),  # at the subgoal: 0.1 * (2 + (1 - 2) / 0.5 - 0.6)
        (3, -0.26),  # elsewhere: 0.1 * (2 + (0 - 2) / 0.5 - 0.6)
    ],
)
def test_equation_5(seen, step):
    bank = subpolicies.Bank(
        sensor=jnp.zeros((2, 2, 2)).at[1].set(jnp.float32([[0.1, 0.1], [1, 0.5]])),
        start=jnp.zeros((2, 4, 2)).at[1, 1, 0].set(0.1),
        subgoal=jnp.zeros((2, 4, 2)).at[1, 2, 0].set(0.2),
    )
    now = attempt(1, 2, seen)
    low = subpolicies.LinearSubpolicies(LEVEL, Inputs(np.ones(2), 0), 0.5, 0, 0, shape=(2, 4, 2))
    active = low.load(bank, Linear.build(bank.sensor[0], jnp.float32([1, 2])), now)
    np.testing.assert_allclose(active.outputs, [0.6, 2], rtol=1e-6)

    outcome = Outcome(Observation(jnp.float32([2, 0.5]), None, 0), 0, NO, NO, NO)
    trained, metrics = low.learn(active, now, subpolicies.Step(np.int32(0), outcome, seen == 2))
    assert metrics["td_error"].value == pytest.approx(abs(step) / 0.1, abs=1e-6)
    after = low.save(bank, trained, now)
    assert changes(bank.sensor, after.sensor) == {(1, 0, 0): 0.1 + step, (1, 0, 1): 0.1 + 2 * step}
    assert changes(bank.start, after.start) == {(1, 1, 0): 0.1 + step / 4}
    assert changes(bank.subgoal, after.subgoal) == {(1, 2, 0): 0.2 + step / 4}
