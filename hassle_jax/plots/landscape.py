"""How a sweep's result depends on what it varied."""

import math
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure

from envs_jax._config.errors import InputError
from hassle_jax.analysis import statistics
from hassle_jax.analysis.labels import short_names
from hassle_jax.analysis.scales import Scale
from hassle_jax.common.results import Run
from hassle_jax.plots import style
from hassle_jax.plots.saving import save_figure
from hassle_jax.store.sources import Runs, gather

ANNOTATED = 12  # cells along a side, up to which each shows its number
TICKS = 20
NONE = "does not apply"


def plot_settings(source: Runs, path: str | Path | None = None) -> Figure:
    """Draws the final level against a sweep's settings. Saves to `path`, if any.

    A grid of two settings gives a heat map, and any other sweep one panel per setting.
    """
    runs = gather(source)
    if not (axes := varied(runs)):
        raise InputError("These runs are not a sweep over any setting.")
    scale = Scale.of(runs)
    relative = scale is Scale.STEPS and len({run.facts.optimal_steps for run in runs}) > 1
    scores = np.array(
        [statistics.iqm((scale.costs if relative else scale.levels)(x)) for x in runs]
    )
    measure = scale.capitalize() + " over the optimum" * relative
    cells = {tuple(run.config.varied.get(name, NONE) for name in axes) for run in runs}
    is_grid = len(axes) == 2 and len(runs) == len(cells) == math.prod(map(len, axes.values()))
    figure = (_heat_map if is_grid else _panels)(runs, axes, scores, measure, scale is Scale.STEPS)
    shared, _ = short_names([run.config.label for run in runs])
    title = textwrap.fill("Interquartile mean in the last sixth" + f": {shared}" * bool(shared), 80)
    figure.suptitle(title, x=0.01, ha="left", parse_math=False, fontsize="medium")
    if path is not None:
        save_figure(figure, path)
    return figure


def varied(runs: Sequence[Run]) -> dict[str, list[Any]]:
    """The values of each thing that takes more than one. Numbers come in order."""
    found = {}
    for name in dict.fromkeys(name for run in runs for name in run.config.varied):
        values = list(dict.fromkeys(run.config.varied.get(name, NONE) for run in runs))
        if len(values) > 1:
            found[name] = sorted(values, key=lambda x: math.inf if isinstance(x, str) else x)
    return found


def _heat_map(
    runs: Sequence[Run], values: dict[str, list[Any]], scores: np.ndarray, measure: str, log: bool
) -> Figure:
    (down, rows), (across, columns) = values.items()
    table, failed = np.empty((2, len(rows), len(columns)))
    for run, score in zip(runs, scores, strict=True):
        point = run.config.varied
        cell = rows.index(point.get(down, NONE)), columns.index(point.get(across, NONE))
        table[cell] = score
        failed[cell] = statistics.failed(run, statistics.last_sixth(run.curves)).sum()
    figure = Figure(figsize=(8.5, 6), dpi=150, layout="constrained")
    axes, low, high = figure.subplots(), table.min(), table.max()
    norm = (LogNorm if log else Normalize)(low, high + 1e-6 * max(abs(high), 1))
    colours = "viridis_r" if log else "viridis"  # the best is bright
    image = axes.imshow(table, norm=norm, cmap=colours, origin="lower", aspect="auto")
    bar = figure.colorbar(image, label=measure)
    if log:
        style.plain_log_ticks(bar.ax.yaxis)
    if max(table.shape) <= ANNOTATED:
        for (y, x), score in np.ndenumerate(table):
            text = f"{score:,.{0 if abs(score) >= 100 else 1 if abs(score) >= 10 else 2}f}"
            text += f"\n{failed[y, x]:,.0f} failed" * bool(failed[y, x])
            colour = "black" if (norm(score) < 0.45 if log else norm(score) > 0.55) else "white"
            size = "small" if max(table.shape) <= 7 else "x-small"
            axes.text(x, y, text, ha="center", va="center", color=colour, fontsize=size)
    axes.set(xlabel=across, ylabel=down)
    _name_ticks(axes.xaxis, columns)
    _name_ticks(axes.yaxis, rows)
    return figure


def _panels(
    runs: Sequence[Run], values: dict[str, list[Any]], scores: np.ndarray, measure: str, log: bool
) -> Figure:
    across = min(len(values), 3)
    down = math.ceil(len(values) / across)
    figure = Figure(figsize=(4 + 2.5 * across, 1 + 3.2 * down), dpi=150, layout="constrained")
    panels = figure.subplots(down, across, sharey=True, squeeze=False)
    for axes, (name, known) in zip(panels.flat, values.items(), strict=False):
        has = [i for i, run in enumerate(runs) if name in run.config.varied]
        chosen = [runs[i].config.varied[name] for i in has]
        _scatter(axes, [x for x in known if x != NONE], chosen, scores[has])
        axes.set(xlabel=name, yscale="log" if log else "linear")
    for axes in panels.flat[len(values) :]:
        axes.set_visible(False)
    for axes in panels[:, 0]:
        axes.set_ylabel(measure)
        if log:
            style.plain_log_ticks(axes.yaxis)
    return figure


def _scatter(axes: Axes, known: list[Any], chosen: list[Any], scores: np.ndarray) -> None:
    if isinstance(known[-1], str):
        chosen = list(map({value: i for i, value in enumerate(known)}.get, chosen))
        _name_ticks(axes.xaxis, known)
        axes.set_xlim(-0.5, len(known) - 0.5)
    elif known[0] > 0 and known[-1] >= 8 * known[0]:
        axes.set_xscale("log")
    axes.scatter(
        chosen, scores, s=30 if len(scores) < 100 else 8, color=style.BLUE, alpha=0.7, lw=0
    )
    if axes.get_xscale() == "log":
        style.plain_log_ticks(axes.xaxis, dense=30)
    style.plain_frame(axes)


def _name_ticks(axis: Any, values: list[Any]) -> None:
    ticks = range(0, len(values), math.ceil(len(values) / TICKS))
    names = [Path(x).name if isinstance(x := values[i], str) else f"{x:g}" for i in ticks]
    slant = {"rotation": 45, "ha": "right"} if len("".join(names)) > 40 else {}
    axis.set_ticks(ticks, names, parse_math=False, **(slant if axis.axis_name == "x" else {}))
