"""The learning curve of a run."""

import textwrap
from pathlib import Path

from matplotlib.figure import Figure

from hassle_jax.report import statistics, style
from hassle_jax.report.summary import summarize
from hassle_jax.run.folder import Run

SHORTEST = 20  # times the optimum, for the span behind a point
POINTS = 500
SINGLE_SEEDS = 20  # with more, their lines would hide the band


def plot(run: Run, path: str | Path | None = None) -> Figure:
    """Draws median steps per goal, its confidence band and the optimum. Saves to `path`, if any."""
    summary = summarize(run)
    spans = statistics.pooled(
        run.curves, max(SHORTEST * summary.optimum, run.config.steps / POINTS)
    )
    step, rates = spans.end, spans.steps_per_goal
    median, seeds = statistics.median(rates), len(rates)
    figure = Figure(figsize=(7, 4.6), dpi=150)
    figure.subplots_adjust(left=0.12, right=0.96, bottom=0.21, top=0.9)
    axes = figure.subplots()
    marker = "o" if len(step) < 10 else None
    axes.plot(
        step,
        median.value,
        color=style.BLUE,
        marker=marker,
        label="median" if seeds > 1 else "one seed",
    )
    if seeds > 1:
        label = f"{median.confidence:.0%} confidence"
        axes.fill_between(
            step, median.low, median.high, color=style.BLUE, alpha=0.25, lw=0, label=label
        )
    if 1 < seeds <= SINGLE_SEEDS:
        lines = axes.plot(step, rates.T, color="0.5", alpha=0.5, lw=0.5, zorder=0)
        lines[0].set_label("single seeds")
    if (spans.goals == 0).any():
        label = "ceiling: no goal counts as one"
        axes.plot(
            step,
            step - spans.start,
            color="black",
            ls=":",
            lw=1,
            marker="^" if marker else None,
            label=label,
        )
    style.steps_per_goal_axes(axes, run.config.steps, summary.optimum)
    failed = f"{seeds:,} seed{'s' * (seeds > 1)}, {len(summary.failed_seeds):,} failed"
    title = textwrap.fill(
        f"{summary.label}: {failed}", 75, max_lines=2, placeholder=f" ...: {failed}"
    )
    axes.set_title(title, loc="left", parse_math=False, fontsize="medium")
    figure.legend(loc="lower center", ncols=3, frameon=False, fontsize="small")
    if path is not None:
        figure.savefig(path)
    return figure
