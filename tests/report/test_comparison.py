"""The figures of learning curves, on made-up runs."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from matplotlib.text import Text

import hassle_jax
from hassle_jax.analysis.scales import Scale
from hassle_jax.plots.comparison import Line, compare, numbers

EVERY, TIMEOUT = 40_000, 20_000


@pytest.fixture(scope="module")
def line(train):
    base = train(steps=12 * EVERY, every=EVERY)

    def line(legend, *rows):
        """One row per seed, of each interval's episode length."""
        lengths = np.array(rows, float)
        episodes = (EVERY // lengths).astype(int)
        curves = base.curves._replace(
            episodes=episodes, goals=episodes * (lengths < TIMEOUT), mean_length=lengths
        )
        return Line(replace(base, curves=curves), legend, "black", "-")

    return line


@pytest.fixture(scope="module")
def one_fails(line):
    return line("A", [1000] * 10 + [40, 10], [1000] * 10 + [20, 20], [TIMEOUT] * 12)


def test_a_point_pools_the_episodes_of_its_last_sixth(one_fails):
    table = numbers([one_fails], Scale.ACTIONS)
    assert ",".join(table) == "learner,step,mean,median,low,high,failed"
    assert table.iloc[0].tolist() == ["A", EVERY, 22_000 / 3, 1000, 1000, TIMEOUT, 3]
    # 1,000 episodes of 40 actions and 4,000 of 10 average 16.
    assert table.iloc[-1].tolist() == ["A", 12 * EVERY, 20_036 / 3, 20, 16, TIMEOUT, 1]
    assert hassle_jax.summarize(one_fails.run, Scale.ACTIONS).median == 20


def test_a_failed_seed_is_drawn_and_counted_but_leaves_the_median_alone(one_fails):
    (axes,) = compare([one_fails], "", Scale.ACTIONS).axes
    median, failed, optimum = (x.get_ydata()[-1] for x in axes.lines)
    assert (median, failed, optimum) == (20, TIMEOUT, one_fails.run.facts.optimal_steps)
    assert [x.get_text() for x in axes.texts] == ["A\n20 (1 of 3 failed)"]
    assert (axes.get_ylabel(), axes.get_yscale()) == ("Actions per episode", "log")
    (axes,) = compare([one_fails], "", Scale.ACTIONS, average=True).axes
    assert axes.lines[0].get_ydata()[-1] == 20_036 / 3


@pytest.mark.parametrize("level", [10, TIMEOUT])
def test_curves_that_end_together_get_labels_apart_and_inside_the_figure(line, level):
    figure = compare([line(x, *[[1000] * 6 + [level] * 6] * 3) for x in "ABCDE"], "", Scale.ACTIONS)
    figure.draw_without_rendering()
    boxes = [Text.get_window_extent(x) for x in figure.axes[0].texts]  # without their lines
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
