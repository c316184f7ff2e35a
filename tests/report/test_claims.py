"""Measures on made-up runs whose answers are plain, and the verdicts that follow."""

import math
from dataclasses import replace

import numpy as np
import pytest

import hassle_jax
from envs_jax.office import parse_map
from envs_jax.office.layout import fields
from hassle_jax.papers import measures
from hassle_jax.papers.claims import judge, verdict
from hassle_jax.papers.experiment import Claim
from hassle_jax.trained.behaviour import Behaviour, Steps
from helpers import LABELLED, TWO_ROOMS, cell_at


@pytest.fixture(scope="module")
def base(train):
    return train(
        {"agent.delta": None},
        map=parse_map(LABELLED),
        preset="fitted",
        steps=600_000,
        every=100_000,
    )


def with_levels(base, *rows):
    """A run with these steps per goal in its six intervals, one row per seed."""
    goals = 100_000 // np.array(rows)
    return Behaviour(replace(base, curves=base.curves._replace(goals=goals, episodes=2 * goals)))


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        (1, 2, "reproduced"),
        (0, 1.5, "inconclusive"),
        (2.1, math.inf, "not reproduced"),
        (0, 0.9, "not reproduced"),
        (math.nan, math.nan, "not reproduced"),
    ],
)
def test_verdicts(low, high, expected):
    assert verdict(low, high, at_least=1, at_most=2) == expected


def test_levels_and_ratios(base):
    fast = with_levels(
        base, [1000, 100, 100, 100, 100, 100], [1000, 200, 200, 200, 200, 200], [5000] * 6
    )
    slow = with_levels(base, *[[5000, 5000, 5000, 5000, 5000, 200]] * 3)
    never = with_levels(base, *[[1000] * 6] * 3)
    assert measures.median_level(fast, by=600_000)[:3] == (200, 100, 5000)
    assert measures.median_level(fast, by=100_000).value == 1000
    assert measures.mean_level(fast, by=600_000).value == pytest.approx(5300 / 3)
    assert measures.level_ratio(fast, never, slow, by=500_000).value == 5
    assert measures.success_rate(fast, by=600_000).value == 0.5
    assert measures.share_within(fast, 200, by=600_000)[:3] == pytest.approx(
        (2 / 3, 0.0943, 0.9916), abs=1e-4
    )
    assert measures.time_ratio(fast, slow, level=250).value == 3
    assert measures.time_ratio(fast, slow, level=250).low == 0  # one seed never gets there
    assert math.isnan(measures.time_ratio(fast, never, level=250).value)
    assert measures.best_level(slow).value == 200
    assert math.isnan(measures.time_ratio(never, fast, level=250).value)


def test_a_verdict_follows_the_data_and_the_size_of_the_run(train):
    def finding(level, by=600_000, seeds=6, **more):
        words = dict.fromkeys(["id", "section", "text", "paper", "quantity"], "") | more
        claim = Claim(
            **words, measure="median_level", runs=["a"], arguments={"by": by}, at_most=125
        )
        run = with_levels(train(seeds=seeds, steps=600_000, every=100_000), *[[level] * 6] * seeds)
        return judge(claim, "", {"a": [run]}, 600_000).verdict

    assert finding(100) == "reproduced"
    assert finding(200) == "not reproduced"
    assert finding(100, calibrated=True) == "calibrated"
    assert finding(200, calibrated=True) == "not reproduced"
    assert finding(100, by=700_000) == "run too short"
    assert finding(100, seeds=5) == "too few seeds"


def test_fields_end_at_doors_and_at_other_labels(base):
    behaviour = Behaviour(base)
    assert (behaviour.hlos == behaviour.layout.label).all()
    assert measures.hlo_count(behaviour).value == 4
    assert measures.field_count(behaviour).value == 5
    assert sorted(np.bincount(behaviour.rooms)) == [6, 12, 12, 15]
    assert fields(behaviour.layout, behaviour.layout.label)[0] == 0


def test_specialists_and_subgoals(base):
    room, annex, near, goal = (cell_at(TWO_ROOMS, *at) for at in [(1, 1), (5, 5), (5, 8), (6, 9)])
    cell = np.array([[room, room, annex, annex, near, goal]] * 3)
    subpolicy = np.array([[1, 1, 1, 1, 2, 5], [1, 1, 1, 1, 1, 1], [1, 1, 3, 3, 2, 2]])
    subgoal = np.array([[0, 2, 2, 4, 4, 0], [0, 2, 2, 2, 2, 0], [0, 4, 4, 4, 4, 0]])
    ones, behaviour = np.ones_like(cell), with_levels(base, *[[20] * 6] * 3)
    behaviour.steps = Steps(cell, ones, subgoal, subpolicy, ones, cell == goal)
    assert measures.room_specialist(behaviour).value == 2 / 3
    assert measures.room_specialist_only(behaviour).value == 1 / 3
    assert measures.corridor_specialists(behaviour).value == 2 / 3
    assert measures.goal_specialist(behaviour).value == 1 / 3
    assert measures.switches_subpolicy(behaviour, hlo=1).value == 1 / 3
    assert measures.tells_apart(behaviour, hlo=1, subgoals=[2, 4]).value == 1 / 3

    behaviour.steps = behaviour.steps._replace(start=np.array([[1, 1, 3, 3, 4, 4]] * 3))
    assert measures.generalists(behaviour).value == 2 / 3
    failed = with_levels(base, *[[5000] * 6] * 3)
    failed.steps = behaviour.steps
    assert measures.room_specialist(failed).value == 0


def test_a_replay_walks_the_map_as_well_as_training_ended():
    run = hassle_jax.train(seeds=3, steps=600_000, schedule="nested", progress=False)
    behaviour = Behaviour(run)
    steps, ahead = behaviour.steps, behaviour.layout.ahead
    here, there = steps.cell[:, :-1], steps.cell[:, 1:]
    legal = (ahead[here] == there[..., None]).any(axis=-1) | (here == there)
    assert (legal | steps.episode_over[:, :-1]).all()
    replayed = steps.cell.shape[1] / (steps.cell == 0).sum(axis=1)
    np.testing.assert_allclose(replayed, hassle_jax.summarize(run).steps_per_goal, rtol=0.2)


def test_worth_and_shares_by_hand(base):
    optimum = base.facts.optimal_steps
    low, middle, high = (with_levels(base, [x] * 6, [x] * 6, [50_000] * 6) for x in (10, 20, 160))
    assert measures.worth(high, middle, low, middle).value == pytest.approx(4)
    assert measures.share_above(low, times=11 / optimum, by=600_000).value == 1 / 3
    assert measures.maps_within(low, middle, high, times=21 / optimum, by=600_000).value == 2 / 3
    base = replace(base, facts=base.facts.model_copy(update={"diverged_seeds": [0, 2]}))
    assert measures.share_diverged(Behaviour(base)).value == 2 / 3
