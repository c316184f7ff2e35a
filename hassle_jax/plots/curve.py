"""The learning curves of one run, or of many."""

import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from hassle_jax.analysis import statistics
from hassle_jax.analysis.labels import short_names
from hassle_jax.analysis.scales import Scale
from hassle_jax.analysis.statistics import Tally
from hassle_jax.analysis.summary import summarize
from hassle_jax.common.results import Run
from hassle_jax.plots import style
from hassle_jax.plots.saving import save_figure
from hassle_jax.store.sources import Runs, gather

POINTS = 500
POINTS_OF_MANY = 40
BANDS = 3  # more would blur into one
SINGLE_SEEDS = 20  # with more, their lines would hide the band


def plot(run: Runs, path: str | Path | None = None) -> Figure:
    """Draws median steps per goal, or return, with its confidence band. Saves to `path`, if any.

    `run` is a run, a sweep, a run folder, or a list of those.
    """
    runs = gather(run)
    figure = _one(runs[0]) if len(runs) == 1 else _many(runs)
    if path is not None:
        save_figure(figure, path)
    return figure


def _one(run: Run) -> Figure:
    summary, scale = summarize(run), Scale.of([run])
    spans, capped = scale.for_plotting(run, POINTS), scale is Scale.STEPS
    step, rates = spans.end, scale.values(spans)
    figure = Figure(figsize=(7, 4.6), dpi=150)
    figure.subplots_adjust(left=0.12, right=0.96, bottom=0.21, top=0.9)
    axes, seeds = figure.subplots(), len(rates)
    _median(
        axes,
        scale,
        spans,
        0.25,
        True,
        color=style.BLUE,
        label="median" if seeds > 1 else "one seed",
    )
    if 1 < seeds <= SINGLE_SEEDS:
        lines = axes.plot(step, rates.T, color="0.5", alpha=0.5, lw=0.5, zorder=0)
        lines[0].set_label("single seeds")
    if tests := statistics.evaluations(run):
        _median(axes, scale, tests, 0.12, color=style.VERMILION, label="without exploration")
        if capped and (tests.goals == 0).any():
            style.ceiling(axes, tests.end, tests.end - tests.start, style.VERMILION, "its ceiling")
    if capped and (spans.goals == 0).any():
        style.ceiling(axes, step, step - spans.start)
    _finish(axes, scale, [run])
    failed = f"{seeds:,} seed{'s' * (seeds > 1)}, {len(summary.failed_seeds):,} failed"
    title = textwrap.fill(
        f"{summary.label}: {failed}", 75, max_lines=2, placeholder=f" ...: {failed}"
    )
    axes.set_title(title, loc="left", parse_math=False, fontsize="medium")
    figure.legend(loc="lower center", ncols=3, frameon=False, fontsize="small")
    return figure


def _many(runs: Sequence[Run]) -> Figure:
    scale = Scale.of(runs)
    runs = sorted(runs, key=lambda run: statistics.iqm(scale.costs(run)))
    shared, names = short_names([run.config.label for run in runs])
    labels = [
        f"{textwrap.fill(name, 95)} ({len(summarize(run).failed_seeds):,} of "
        f"{run.config.seeds:,} failed)"
        for run, name in zip(runs[: len(style.COLOURS)], names, strict=False)
    ]
    panels: dict[str, list[Tally | None]] = {
        "While learning": [scale.for_plotting(run, POINTS_OF_MANY) for run in runs]
    }
    if any(run.evaluation for run in runs):
        panels["Without exploration"] = [statistics.evaluations(run) for run in runs]
    columns = 1 + (max(map(len, labels)) < 40 + 15 * len(panels))
    lines = 3 + sum(1 + label.count("\n") for label in labels)
    size = 5.5 + 3 * len(panels), 4.8 + 0.2 * lines / columns
    figure = Figure(figsize=size, dpi=150, layout="constrained")
    row = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    bands = f"for the best {BANDS}" if len(runs) > BANDS else "over seeds"
    for axes, (title, tallies) in zip(row, panels.items(), strict=True):
        _panel(axes, scale, tallies, labels)
        _finish(axes, scale, runs)
        axes.set_title(f"{title}: medians, with bands {bands}", loc="left", fontsize="medium")
        axes.label_outer()
    figure.suptitle(textwrap.fill(shared, 90), x=0.01, ha="left", parse_math=False)
    handles = row[0].get_legend_handles_labels()
    legend = figure.legend(
        *handles, loc="outside lower left", ncols=columns, frameon=False, fontsize="small"
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure


def _finish(axes: Axes, scale: Scale, runs: Sequence[Run]) -> None:
    optima = {x for run in runs if (x := scale.optimum(run)) is not None}
    steps = max(run.config.steps for run in runs)
    if scale is Scale.STEPS:
        return style.log_axes(axes, scale, steps, min(optima, default=None), len(optima) > 1)
    if optima:
        label = "highest " * (len(optima) > 1) + f"optimum, {scale.text(max(optima))}"
        style.mark_optimum(axes, max(optima), label)
    axes.set_ylabel(scale.capitalize())
    style.steps_axis(axes, steps)


def _panel(
    axes: Axes, scale: Scale, tallies: Sequence[Tally | None], labels: Sequence[str]
) -> None:
    """The runs that have a label get a colour, and the others a grey line."""
    for rank, (x, label) in enumerate(zip(tallies, labels, strict=False)):
        if x:
            band = 0.15 * (rank < BANDS)
            _median(
                axes, scale, x, band, color=style.COLOURS[rank], label=label, zorder=3 - rank / 10
            )
    rest = [x for x in tallies[len(labels) :] if x]
    if lines := [np.stack([x.end, np.median(scale.values(x), 0)], -1) for x in rest]:
        label = f"the other {len(rest):,}"
        axes.add_collection(LineCollection(lines, color="0.7", lw=0.5, zorder=0, label=label))
    if capped := [x for x in tallies if x and scale is Scale.STEPS and (x.goals == 0).any()]:
        widest = max(capped, key=lambda x: x.end[0] - x.start[0])
        style.ceiling(axes, widest.end, widest.end - widest.start)


def _median(
    axes: Axes, scale: Scale, spans: Tally, band: float, name_band: bool = False, **look: Any
) -> None:
    """`band` is the opacity of the confidence band."""
    step, median = spans.end, statistics.median(scale.values(spans))
    axes.plot(step, median.value, marker="o" if len(step) < 10 else None, markersize=4, **look)
    if band and len(spans.goals) > 1:
        name = f"{median.confidence:.0%} confidence" if name_band else None
        colour = look["color"]
        axes.fill_between(step, median.low, median.high, color=colour, alpha=band, lw=0, label=name)
