"""What agents report, against what can be counted by other means."""

from dataclasses import dataclass

import jax
import numpy as np
import pytest

import hassle_jax
from hassle_jax import InputError
from hassle_jax.interface import Mean
from hassle_jax.learning.exploration import entropy
from helpers import assert_same_curves, assert_same_run
from toys import Line, Q

BRIEF = {"env": Line, "seeds": 2, "steps": 1000, "every": 250, "metrics": True, "progress": False}
OF_HASSLE = ["attempt_length", "entropy", "hlos", "subgoals_reached", "td_error"]


@dataclass
class Reporting(Q):
    def metrics(self, state, observation, action, outcome):
        return {"updates": state["updates"], "last": Mean(outcome.reward, outcome.terminated)}


def test_entropy():
    assert entropy(np.log([1.0, 1, 2]) * 3, 3) == pytest.approx(1.5 * np.log(2))
    assert entropy(np.array([1.0, 0]), 1e-30) == 0


@pytest.mark.parametrize("schedule", ["nested", "lockstep"])
def test_a_users_metrics_are_means_over_the_samples_that_count(schedule):
    run = hassle_jax.train(Reporting, schedule=schedule, **BRIEF)
    np.testing.assert_array_equal(run.metrics["updates"], [124.5 + 250 * np.arange(4)] * 2)
    np.testing.assert_array_equal(run.curves.reported["last_count"], run.curves.goals)
    np.testing.assert_array_equal(run.metrics["last"], np.where(run.curves.goals, -1, np.nan))


@pytest.mark.parametrize("preset", ["paper", "tuned"])
def test_hassles_metrics_add_up_and_change_nothing(train, preset):
    plain, run = (train(preset=preset, metrics=x) for x in (False, True))
    assert (plain.metrics, list(run.metrics)) == ({}, OF_HASSLE)
    assert_same_curves(plain.curves, run.curves._replace(reported={}))
    np.testing.assert_equal(plain.state, run.state)
    found = run.curves.reported
    steps = np.nansum(found["attempt_length"] * found["attempt_length_count"], axis=1)
    under_way = run.state["live.work.attempt.duration"] * ~run.state["live.stretch_over"]
    np.testing.assert_allclose(steps + under_way, 3000)
    assert (np.diff(found["hlos"]) >= 0).all()
    assert (found["hlos"][:, -1] <= run.state["live.work.percept.codebook.size"] - 1).all()
    assert 0 < np.nanmin(found["entropy"]) <= np.nanmax(found["entropy"]) <= np.log(3) + 1e-5


@pytest.mark.parametrize(
    ("agent", "env", "names"),
    [
        ("linear-hlo", "office", ["entropy", "hlos", "td_error"]),
        ("q", "taxi", ["entropy", "td_error"]),
        ("maxq", "taxi", ["subtask_length", "td_error"]),
    ],
)
def test_the_other_agents_report_too(agent, env, names):
    run = hassle_jax.train(agent, **BRIEF | {"env": env, "every": 1000})
    assert list(run.metrics) == names
    assert all((x > 0).all() for x in run.metrics.values())


def test_metrics_that_are_off_are_not_compiled():
    def program(**options):
        train = hassle_jax.make_train("linear", steps=100, schedule="nested", **options)
        return jax.jit(train).lower(np.uint32(0)).compile().as_text()

    assert " exponential(" in program(metrics=True)  # of the entropy
    assert " exponential(" not in program()


def test_metrics_are_stored_extended_merged_and_drawn(tmp_path, cli):
    whole = hassle_jax.train(Reporting, **BRIEF)
    hassle_jax.train(Reporting, out="a", **BRIEF | {"seeds": 1, "steps": 600})
    with pytest.raises(InputError, match="metrics is True, not False"):
        hassle_jax.train(Reporting, out="a", **BRIEF | {"metrics": False})
    for seed, out in enumerate("ab"):
        hassle_jax.train(Reporting, out=out, **BRIEF | {"seeds": 1, "first_seed": seed})
    hassle_jax.merge("ab", "both")
    assert_same_run(hassle_jax.load("both"), whole)
    assert (tmp_path / "both/metrics.png").is_file()
    assert hassle_jax.frame("both").updates.iloc[0] == 124.5


def test_the_runs_of_a_sweep_may_have_different_metrics(cli, tmp_path):
    (tmp_path / "s.toml").write_text('agent = ["q", "maxq"]\nenv = "taxi"\nseeds = 2\nsteps = 1000')
    assert cli("sweep s.toml --metrics --every 1000").exit_code == 0
    q, maxq = hassle_jax.load("runs/s")
    assert ("entropy" in q.metrics, "entropy" in maxq.metrics) == (True, False)
    assert hassle_jax.frame("runs/s").entropy.isna().tolist() == [False, False, True, True]
    assert len(hassle_jax.plot_metrics("runs/s").axes) == 3


@pytest.mark.parametrize(
    ("found", "message"),
    [
        ({}, "reports no metrics"),
        (1.0, "should return a dict"),
        ({"reward": 1}, "'reward' cannot name a metric"),
        ({"a,b": 1}, "cannot name a metric"),
        ({"x": np.zeros(2)}, "x from Odd.metrics should be one number"),
    ],
)
def test_bad_metrics_are_refused(found, message):
    with pytest.raises(InputError, match=message):
        hassle_jax.train(type("Odd", (Q,), {"metrics": lambda *_: found}), **BRIEF)
