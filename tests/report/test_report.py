from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import hassle_jax
from hassle_jax.analysis import statistics


@pytest.mark.parametrize("n", [6, 10, 41, 1000])
def test_the_medians_interval_is_scipys(n):
    samples = np.random.default_rng(n).lognormal(size=n)
    ours = statistics.median(samples)
    assert (ours.low, ours.high) == stats.quantile_test(samples).confidence_interval(0.95)
    assert (ours.value, ours.confidence) == (np.median(samples), 0.95)


def test_few_seeds_give_their_range_and_say_how_sure_that_is():
    assert statistics.median(np.array([3.0, 1, 8])) == (3, 1, 8, 0.75)


@pytest.fixture
def run(train):
    """Four seeds of 12 intervals: two good, one slow, and one that stops reaching the goal."""
    run = train(seeds=4, steps=12_000, every=1000)
    goals = np.full((4, 12), 5)
    goals[:, 10:] = [[150, 50], [40, 60], [1, 3], [0, 0]]
    return replace(
        run,
        curves=run.curves._replace(goals=goals),
        facts=run.facts.model_copy(update={"optimal_steps": 9}),
    )


def test_failed_seeds_count_in_the_summary(run):
    summary = hassle_jax.summarize(run)
    assert summary.window == (10_001, 12_000)
    assert summary.steps_per_goal.tolist() == [10, 20, 500, 2000]
    assert (summary.median, summary.failed_seeds, summary.goalless_seeds) == (260, [2, 3], [3])
    assert "2 of 4 (seeds 2, 3)" in str(summary)


def test_the_figure_shows_the_median_its_band_and_the_optimum(run):
    (axes,) = hassle_jax.plot(run).axes
    lines = {line.get_label(): line.get_ydata() for line in axes.lines}
    assert lines["median"][[0, -1]].tolist() == pytest.approx([200, (20 + 1000 / 3) / 2])
    assert lines["optimum, 9.0"] == [9, 9]
    band = axes.collections[0].get_paths()[0].vertices[:, 1]
    assert (band.min(), band.max()) == pytest.approx((1000 / 150, 1000))


def test_a_short_last_interval_is_never_judged_alone(train):
    run = train({"agent.low.alpha": 0}, steps=3001, every=1500)
    assert hassle_jax.summarize(run).window == (1501, 3001)
    assert hassle_jax.plot(run).axes[0].lines[0].get_xdata().tolist() == [1500, 3001]


def test_a_run_too_short_for_any_goal_does_not_look_good(train):
    run = train(map="office", steps=300, every=None)
    summary = hassle_jax.summarize(run)
    assert summary.failed_seeds == [0, 1, 2]
    assert "at least 51.0" in str(summary)
    assert min(hassle_jax.plot(run).axes[0].lines[0].get_ydata()) > summary.optimum
