"""What the agents reported while they learned: a panel for each metric."""

import math
import textwrap
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from envs_jax._config.errors import InputError
from hassle_jax.analysis.labels import short_names
from hassle_jax.plots import style
from hassle_jax.plots.saving import save_figure
from hassle_jax.store.sources import Runs, gather

COLUMNS = 3
TITLES = {
    "attempt_length": "Steps per attempt",
    "entropy": "Entropy of the actions, nats",
    "hlos": "Number of HLOs",
    "subgoals_reached": "Share of subgoals reached",
    "subtask_length": "Steps per subtask of the root",
    "td_error": "Mean absolute TD error",
}


def plot_metrics(source: Runs, path: str | Path | None = None) -> Figure:
    """Draws each metric's median and quartiles over seeds. Saves to `path`, if any.

    `source` is a run, a sweep, a run folder, or a list of those.
    """
    runs = [run for run in gather(source) if run.metrics]
    if not runs:
        raise InputError("No metrics were recorded. Train with --metrics, or metrics=True.")
    names = sorted({name for run in runs for name in run.metrics})
    shared, labels = short_names([run.config.label for run in runs])
    columns, rows = min(len(names), COLUMNS), math.ceil(len(names) / COLUMNS)
    size = max(3.6 * columns, 6), 2.7 * rows + 0.6 + 0.2 * min(len(runs), len(style.COLOURS))
    figure = Figure(figsize=size, dpi=150, layout="constrained")
    panels = {name: figure.add_subplot(rows, columns, i + 1) for i, name in enumerate(names)}
    lines = {}
    for rank, (run, label) in enumerate(zip(runs, labels, strict=True)):
        named = rank < len(style.COLOURS)
        colour = style.COLOURS[rank] if named else "0.7"
        for name, values in run.metrics.items():
            seen = ~np.isnan(values).all(axis=0)
            step, quartiles = run.curves.step[seen], (25, 50, 75)
            low, median, high = np.nanpercentile(values[:, seen], quartiles, 0).reshape(3, -1)
            marker = "o" if len(step) < 10 else None
            (line,) = panels[name].plot(step, median, color=colour, marker=marker, zorder=2 * named)
            panels[name].fill_between(step, low, high, color=colour, alpha=0.15 * named, lw=0)
            lines[label if named else "the others"] = line
    for name, axes in panels.items():
        axes.set_title(TITLES.get(name, name), loc="left", fontsize="medium", parse_math=False)
        style.steps_axis(axes, max(run.config.steps for run in runs))
    title = ": ".join(filter(None, [shared, "medians and quartiles over seeds"]))
    figure.suptitle(textwrap.fill(title, int(10 * size[0])), x=0.01, ha="left", parse_math=False)
    if len(runs) > 1:
        legend = figure.legend(lines.values(), lines, loc="outside lower left", frameon=False)
        for text in legend.get_texts():
            text.set_parse_math(False)
    if path is not None:
        save_figure(figure, path)
    return figure
