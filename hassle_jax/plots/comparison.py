"""Several learners' curves in one panel, as in Figures 2 and 4 of the HASSLE paper."""

import textwrap
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy.optimize import isotonic_regression

from hassle_jax.analysis import statistics
from hassle_jax.analysis.scales import Scale
from hassle_jax.common.results import Run
from hassle_jax.plots import style

WIDTH, HEIGHT = 8, 4.8  # inches
LABEL_WIDTH = 24  # characters
LINE_HEIGHT = 0.048  # of a label's text, as a share of the panel's height


class Line(NamedTuple):
    run: Run
    legend: str
    colour: str
    dashes: str


class Levels(NamedTuple):
    """Where each seed is by each step: in the last sixth of the steps so far."""

    step: np.ndarray  # i64[points]
    values: np.ndarray  # f64[seeds, points]
    failed: np.ndarray  # bool[seeds, points]

    @staticmethod
    def of(run: Run, scale: Scale) -> "Levels":
        spans = statistics.sixths(run.curves, scale.shortest_span(run))
        return Levels(spans.end, scale.values(spans), statistics.failed(run, spans))


def numbers(lines: Sequence[Line], scale: Scale) -> pd.DataFrame:
    """A row per learner and step. `low` and `high` are the ends of the median's interval."""

    def rows(legend: str, levels: Levels) -> pd.DataFrame:
        median, low, high, _ = statistics.median(levels.values)
        return pd.DataFrame(
            {"learner": legend, "step": levels.step, "mean": levels.values.mean(axis=0)}
            | {"median": median, "low": low, "high": high, "failed": levels.failed.sum(axis=0)}
        )

    return pd.concat(rows(x.legend, Levels.of(x.run, scale)) for x in lines)


def compare(lines: Sequence[Line], title: str, scale: Scale, average: bool = False) -> Figure:
    """The median over seeds, or their plain average. Each curve is named where it ends."""
    figure = Figure(figsize=(WIDTH, HEIGHT))
    figure.subplots_adjust(left=0.13, right=0.745, bottom=0.18, top=0.91)
    axes, ends, labels, key = figure.subplots(), [], [], dict[str, Line2D]()
    for rank, (run, legend, colour, dashes) in enumerate(lines):
        levels = Levels.of(run, scale)
        curve = levels.values.mean(axis=0) if average else np.median(levels.values, axis=0)
        look: dict[str, Any] = {"color": colour, "ls": dashes, "zorder": 3 - rank / len(lines)}
        axes.plot(levels.step, curve, lw=2, marker="o" * (len(curve) < 5), label=legend, **look)
        if not average:
            key |= _spread(axes, levels, colour)
        failed = f"{levels.failed[:, -1].sum():,} of {run.config.seeds:,} failed"
        labels.append(f"{textwrap.fill(legend, LABEL_WIDTH)}\n{curve[-1]:,.0f} ({failed})")
        ends.append((levels.step[-1], curve[-1]))
    optimum = statistics.optimum(lines[0].run)
    style.log_axes(axes, scale, max(step for step, _ in ends), optimum)
    _name_curves(axes, lines, ends, labels)
    centre = "average of the runs" if average else "median run, with 95% interval"
    key = {centre: Line2D([], [], color="0.3", lw=2), **key}
    key[f"optimum, {optimum:,.1f}"] = Line2D([], [], **style.OPTIMUM)
    figure.legend(key.values(), key, loc="lower center", ncols=3, frameon=False)
    figure.suptitle(title, x=0.015, ha="left", fontsize=13)
    return figure


def _spread(axes: Axes, levels: Levels, colour: str) -> dict[str, Line2D]:
    """Draws the median's interval, and the failed seeds that it hides. Returns a key to those."""
    median, failed = statistics.median(levels.values), levels.failed[:, -1]
    axes.fill_between(levels.step, median.low, median.high, color=colour, alpha=0.12, lw=0)
    if not 0 < failed.mean() <= 0.5:
        return {}
    axes.plot(levels.step, levels.values[failed].T, color=colour, lw=0.5, alpha=0.7, zorder=1)
    return {"a run that failed": Line2D([], [], color="0.3", lw=0.5)}


def _name_curves(
    axes: Axes, lines: Sequence[Line], ends: list[tuple[int, float]], labels: list[str]
) -> None:
    """The labels stand right of the panel, as near to their curves' ends as they fit."""
    bottom, top = np.log(axes.get_ylim())
    wanted = (np.log([level for _, level in ends]) - bottom) / (top - bottom)
    order = np.argsort(wanted)
    sizes = LINE_HEIGHT * np.array([labels[i].count("\n") + 1.3 for i in order])
    packed = np.cumsum(sizes) - sizes / 2
    slack = isotonic_regression(wanted[order] - packed).x
    for i, height in zip(order, packed + np.clip(slack, -0.04, 1.04 - sizes.sum()), strict=True):
        axes.annotate(
            labels[i],
            ends[i],
            (1.04, height),
            textcoords="axes fraction",
            va="center",
            fontsize=10.5,
            arrowprops={"arrowstyle": "-", "color": lines[i].colour, "lw": 0.6, "relpos": (0, 0.5)},
        )
