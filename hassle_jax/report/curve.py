"""The learning curves of one run, or of many."""

import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from hassle_jax.report import statistics, style
from hassle_jax.report.sources import Runs, gather, short_names
from hassle_jax.report.summary import summarize
from hassle_jax.run.results import Run

POINTS = 500
POINTS_OF_MANY = 100
SINGLE_SEEDS = 20  # with more, their lines would hide the band


def plot(run: Runs, path: str | Path | None = None) -> Figure:
    """Draws median steps per goal with its confidence band. Saves to `path`, if any.

    `run` is a run, a sweep, a run folder, or a list of those.
    """
    runs = gather(run)
    figure = _one(runs[0]) if len(runs) == 1 else _many(runs)
    if path is not None:
        figure.savefig(path)
    return figure


def _one(run: Run) -> Figure:
    summary, spans = summarize(run), statistics.for_plotting(run, POINTS)
    step, rates = spans.end, spans.steps_per_goal
    figure = Figure(figsize=(7, 4.6), dpi=150)
    figure.subplots_adjust(left=0.12, right=0.96, bottom=0.21, top=0.9)
    axes, seeds = figure.subplots(), len(rates)
    _median(axes, step, rates, style.BLUE, "median" if seeds > 1 else "one seed", name_band=True)
    if 1 < seeds <= SINGLE_SEEDS:
        lines = axes.plot(step, rates.T, color="0.5", alpha=0.5, lw=0.5, zorder=0)
        lines[0].set_label("single seeds")
    if run.evaluation:
        tests = run.evaluation
        _median(axes, tests.step, tests.steps_per_goal, style.VERMILION, "without exploration")
    if (spans.goals == 0).any():
        style.ceiling(axes, step, step - spans.start)
    style.steps_per_goal_axes(axes, run.config.steps, summary.optimum)
    failed = f"{seeds:,} seed{'s' * (seeds > 1)}, {len(summary.failed_seeds):,} failed"
    title = textwrap.fill(
        f"{summary.label}: {failed}", 75, max_lines=2, placeholder=f" ...: {failed}"
    )
    axes.set_title(title, loc="left", parse_math=False, fontsize="medium")
    figure.legend(loc="lower center", ncols=3, frameon=False, fontsize="small")
    return figure


def _many(runs: Sequence[Run]) -> Figure:
    """The best runs get a colour and a band, and the others a grey line."""
    runs = sorted(runs, key=lambda x: statistics.iqm(statistics.levels(x)) / x.facts.optimal_steps)
    shared, names = short_names([run.config.label for run in runs])
    named, tested = runs[: len(style.COLOURS)], any(run.evaluation for run in runs)
    figure = Figure(
        figsize=(11 if tested else 8, 5 + 0.2 * len(named)), dpi=150, layout="constrained"
    )
    panels = figure.subplots(1, 1 + tested, sharey=True, squeeze=False)[0]
    spans = [statistics.for_plotting(run, POINTS_OF_MANY) for run in runs]
    learning: list[Any] = [(x.end, x.steps_per_goal) for x in spans]
    testing: list[Any] = [
        run.evaluation and (run.evaluation.step, run.evaluation.steps_per_goal) for run in runs
    ]
    optima = {run.facts.optimal_steps for run in runs}
    for axes, curves, title in zip(
        panels, [learning, testing], ["While learning", "Without exploration"], strict=False
    ):
        for run, curve, colour, name in zip(named, curves, style.COLOURS, names, strict=False):
            if curve:
                failed = len(summarize(run).failed_seeds)
                label = f"{textwrap.fill(name, 95)} ({failed:,} of {run.config.seeds:,} failed)"
                _median(axes, curve[0], curve[1], colour, label)
        rest = [np.stack([x[0], np.median(x[1], 0)], -1) for x in curves[len(named) :] if x]
        if rest:
            label = f"{len(rest):,} that end worse"
            axes.add_collection(LineCollection(rest, color="0.7", lw=0.5, zorder=0, label=label))
        if axes is panels[0] and any((x.goals == 0).any() for x in spans):
            widest = max(spans, key=lambda x: x.end[0])
            style.ceiling(axes, widest.end, widest.end - widest.start)
        steps = max(run.config.steps for run in runs)
        style.steps_per_goal_axes(axes, steps, min(optima), len(optima) > 1)
        axes.set_title(f"{title}: median, with its confidence band", loc="left", fontsize="medium")
        axes.label_outer()
    figure.suptitle(textwrap.fill(shared, 100), x=0.01, ha="left", parse_math=False)
    handles = panels[0].get_legend_handles_labels()
    legend = figure.legend(*handles, loc="outside lower left", frameon=False, fontsize="small")
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure


def _median(
    axes: Axes,
    step: np.ndarray,
    rates: np.ndarray,
    colour: str,
    label: str,
    name_band: bool = False,
) -> None:
    median = statistics.median(rates)
    axes.plot(step, median.value, color=colour, marker="o" if len(step) < 10 else None, label=label)
    if len(rates) > 1:
        name = f"{median.confidence:.0%} confidence" if name_band else None
        alpha = 0.25 if name_band else 0.12
        axes.fill_between(
            step, median.low, median.high, color=colour, alpha=alpha, lw=0, label=name
        )
