"""The learning curve of a run."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter, StrMethodFormatter

from hassle_jax.report import statistics
from hassle_jax.report.summary import summarize
from hassle_jax.run.folder import Run

BLUE = "#0072B2"
SINGLE_SEEDS = 20  # with more, their lines would hide the band


def plot(run: Run, path: str | Path | None = None) -> Figure:
    """Draws median steps per goal, its confidence band and the optimum. Saves to `path`, if any."""
    step, rates, summary = run.curves.step, run.curves.steps_per_goal, summarize(run)
    median, seeds = statistics.median(rates), len(rates)
    figure = Figure(figsize=(7, 4.6), dpi=150)
    figure.subplots_adjust(left=0.12, right=0.96, bottom=0.21, top=0.92)
    axes = figure.subplots()
    marker = "o" if len(step) < 10 else None
    axes.plot(
        step, median.value, color=BLUE, marker=marker, label="median" if seeds > 1 else "one seed"
    )
    if seeds > 1:
        label = f"{median.confidence:.0%} confidence"
        axes.fill_between(step, median.low, median.high, color=BLUE, alpha=0.25, lw=0, label=label)
    if 1 < seeds <= SINGLE_SEEDS:
        lines = axes.plot(step, rates.T, color="0.5", alpha=0.5, lw=0.5, zorder=0)
        lines[0].set_label("single seeds")
    if (run.curves.goals == 0).any():
        ceiling = np.diff(step, prepend=0)
        axes.plot(step, ceiling, color="0.3", ls=":", lw=1, label="at most one goal per interval")
    axes.axhline(
        summary.optimum, color="black", ls="--", lw=1, label=f"optimum, {summary.optimum:,.1f}"
    )
    axes.set(xlabel="Steps of learning", ylabel="Steps per goal", yscale="log", xlim=(0, step[-1]))
    title = (
        f"{summary.label}: {seeds:,} seed{'s' * (seeds > 1)}, {len(summary.failed_seeds):,} failed"
    )
    axes.set_title(title, loc="left", parse_math=False)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    low, high = axes.get_ylim()
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 2000 * low else (1,)))
    axes.yaxis.set(major_formatter=StrMethodFormatter("{x:,.10g}"), minor_formatter=NullFormatter())
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.2)
    figure.legend(loc="lower center", ncols=3, frameon=False, fontsize="small")
    if path is not None:
        figure.savefig(path)
    return figure
