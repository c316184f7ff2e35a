from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import hassle_jax
from hassle_jax.analysis import statistics
from hassle_jax.common.curves import Curves


@pytest.fixture
def made_up(train):
    """A run with given goals in six intervals of 1,000 steps, on a map whose optimum is 5."""
    run = train(seeds=1)

    def made_up(label, goals, **varied):
        goals = np.array(goals)
        axes = np.arange(len(goals)), 1000 * np.arange(1, 7), np.full(6, 1000)
        config = {"label": label, "seeds": len(goals), "steps": 6000, "varied": varied}
        return replace(
            run,
            config=run.config.model_copy(update=config),
            facts=run.facts.model_copy(update={"optimal_steps": 5}),
            curves=Curves.from_totals(*axes, np.stack([goals] * 5, -1)),
        )

    return made_up


def test_the_table_by_hand(made_up):
    slow = made_up("slow", [[0] * 5 + [x] for x in (100, 50, 20, 10, 0)])  # 10 to 1,000 per goal
    fast = made_up("fast", [[100, 0, 0, 100, 100, 200], [0, 0, 100, 100, 0, 100], [0] * 5 + [50]])
    table = hassle_jax.summary_table([slow, fast]).set_index("label")
    assert table.index.tolist() == ["fast", "slow"]
    row = table.loc["slow"]
    assert (row["mean"], row["median"], row.iqm) == pytest.approx((236, 50, 170 / 3))
    assert (row.failed, row.failed_share, row.goalless) == (2, 0.4, 1)
    assert (row.threshold, row.reached_share, row.steps_to_threshold) == (10, 0.2, np.inf)
    assert table.steps_to_threshold["fast"] == 4000
    # Against 5, 10 and 20: 10 wins once and ties once, and 20 ties once.
    assert (row.p_better, row.against) == (pytest.approx(2 / 15), "fast")
    other = hassle_jax.summary_table([slow, fast], against="slow", threshold=50)
    assert (other.p_better[0], other.reached_share[1]) == pytest.approx((13 / 15, 0.6))


@pytest.mark.parametrize("seeds", [7, 40])
def test_the_statistics_are_scipys(made_up, seeds):
    rng = np.random.default_rng(seeds)
    runs = [made_up(name, rng.integers(1, n, (seeds, 6))) for name, n in (("a", 90), ("b", 30))]
    a, b = map(statistics.levels, runs)
    row = hassle_jax.summary_table(runs, against="a").set_index("label").loc["b"]
    assert row.iqm == pytest.approx(stats.trim_mean(b, 0.25))
    assert row.p_better == pytest.approx(stats.mannwhitneyu(a, b).statistic / seeds**2)
    chance = hassle_jax.probability_better(runs[1], runs[0])
    assert (row.p_better, row.p_better_low, row.p_better_high) == tuple(map(float, chance[:3]))
    band = stats.bootstrap([b], np.mean, method="percentile", rng=1).confidence_interval
    assert (row.mean_low, row.mean_high) == pytest.approx(tuple(band), rel=0.1)


def test_the_intervals_cover_the_truth(made_up):
    rng = np.random.default_rng(0)
    runs = [made_up(str(i), rng.integers(50, 151, (40, 6))) for i in range(100)]
    table, every = hassle_jax.summary_table(runs), 1000 / np.arange(50, 151)
    for name, truth in (
        ("mean", every.mean()),
        ("median", 10),
        ("iqm", stats.trim_mean(every, 0.25)),
    ):
        assert ((table[f"{name}_low"] <= truth) & (truth <= table[f"{name}_high"])).mean() >= 0.87


def test_a_heat_map_puts_each_setting_in_its_cell(made_up):
    runs = [
        made_up(f"$\\bad{x}{y}$", [[x * y] * 6], x=x, y=y) for x in (5, 1, 2) for y in (10, 100)
    ]
    axes = hassle_jax.plot_settings(runs).axes[0]
    np.testing.assert_allclose(axes.images[0].get_array(), [[100, 10], [50, 5], [20, 2]])
    assert [tick.get_text() for tick in axes.get_yticklabels()] == ["1", "2", "5"]
    assert (axes.get_ylabel(), axes.get_xlabel()) == ("x", "y")
    panels = hassle_jax.plot_settings(runs[1:]).axes
    assert panels[1].collections[0].get_offsets()[0].tolist() == [100, 2]
    hassle_jax.plot(runs * 2).draw_without_rendering()  # the labels are not read as TeX


def test_plot_compares_folders(cli, train, tmp_path):
    train(out="a")
    train(out="b", first_seed=3, seeds=1, steps=4000)
    result = cli("plot a b --out out/both.pdf")
    assert "in a" in result.stdout
    assert (tmp_path / "out/both.pdf").read_bytes().startswith(b"%PDF")
    assert sorted(pd.read_csv("out/both-summary.csv").steps) == [3000, 4000]
    assert "IQM" in cli("plot a").stdout
    for bad, message in ("a c", "Cannot read c"), ("a b --against c", "Unknown label"):
        result = cli(f"plot {bad}")
        assert (result.exit_code, message in result.stderr) == (2, True)
    assert not (tmp_path / "plots").exists()
