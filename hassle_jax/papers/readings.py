"""Where many variants of one learner end up: a row for each, with a dot for every seed."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hassle_jax.analysis import statistics
from hassle_jax.analysis.summary import Summary
from hassle_jax.plots import style


class Reading(NamedTuple):
    choice: str  # the heading that it stands under
    legend: str
    summary: Summary


def draw(readings: Sequence[Reading], title: str) -> Figure:
    """The first reading is the one that the others are compared with."""
    rows: list[Reading | str] = []
    for choice, group in groupby(readings, lambda x: x.choice):
        rows += [choice, *group]
    figure = Figure(figsize=(8, 1.5 + 0.235 * len(rows)), layout="constrained")
    axes, first = figure.subplots(), readings[0].summary
    for y, row in enumerate(rows):
        if isinstance(row, Reading):
            _row(axes, y, row.summary)
    axes.axvline(first.median, color=style.BLUE, lw=0.8, zorder=0, label="as adopted")
    axes.axvline(first.optimum or np.nan, label=f"optimum, {first.optimum:,.1f}", **style.OPTIMUM)
    axes.set_yticks(range(len(rows)), [x if isinstance(x, str) else x.legend for x in rows])
    for row, label in zip(rows, axes.get_yticklabels(), strict=True):
        label.set_fontweight("bold" if isinstance(row, str) else "normal")
    axes.set(xscale="log", ylim=(len(rows) - 0.3, -0.7))
    axes.set_xlabel(f"{first.measure.capitalize()} by {first.window[1]:,} steps")
    style.plain_log_ticks(axes.xaxis, dense=100)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.tick_params(axis="y", length=0)
    _columns(axes, 0, "Median", "Failed", fontweight="bold")
    handles, names = axes.get_legend_handles_labels()
    key = dict(zip(names, handles, strict=True))
    figure.legend(key.values(), key, loc="outside lower center", ncols=4, frameon=False)
    figure.suptitle(title, x=0.015, ha="left", fontsize=13)
    return figure


def _row(axes: Axes, y: int, summary: Summary) -> None:
    seeds = len(summary.levels)
    jitter = np.linspace(-0.28, 0.28, seeds)
    axes.plot(summary.levels, y + jitter, ".", color="0.6", ms=3, label="one run")
    axes.plot(summary.interval, [y, y], color="black", lw=1.5)
    name = f"median, with {statistics.CONFIDENCE:.0%} interval"
    axes.plot(summary.median, y, "o", color=style.BLUE, mec="black", label=name)
    _columns(axes, y, f"{summary.median:,.0f}", f"{len(summary.failed_seeds):,} of {seeds:,}")


def _columns(axes: Axes, y: int, *cells: str, fontweight: str = "normal") -> None:
    for offset, cell in zip((45, 105), cells, strict=True):
        axes.annotate(
            cell,
            (1, y),
            (offset, 0),
            xycoords=axes.get_yaxis_transform(),
            textcoords="offset points",
            ha="right",
            va="center",
            fontweight=fontweight,
        )
