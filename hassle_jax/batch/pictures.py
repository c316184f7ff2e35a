"""The figures of batch value fitting."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from envs_jax.paths import Maze, MountainCar
from hassle_jax.analysis.statistics import mean
from hassle_jax.batch.exploration import NO_ACTION
from hassle_jax.plots import style

if TYPE_CHECKING:
    from hassle_jax.batch.fitting import Fitted

AXES: dict[type, tuple[str, str]] = {
    Maze: ("Column", "Row"),
    MountainCar: ("Position, in % of the track", "Velocity, in % of its range"),
}
FAMILIES = {"tree": style.GREEN, "mart": style.ORANGE, "network": style.PURPLE, "lp": style.BLUE}
REPAIRS = {
    "learned": ("Learned guide", style.BLUE, "o"),
    "annealing": ("Simulated annealing", style.VERMILION, "s"),
    "random": ("Random", "0.3", "^"),
}


def episodes(done: Fitted) -> Figure:
    figure = Figure(figsize=(7, 6), layout="constrained")
    _episodes(figure.subplots(), done)
    return figure


def fitters(
    example: Fitted, scores: Mapping[str, np.ndarray], seconds: Mapping[str, np.ndarray], label: str
) -> Figure:
    """Each fitter's seeds as dots, beside one run's episodes."""
    figure = Figure(figsize=(12, 4.8), layout="constrained")
    picture, score, time = figure.subplots(1, 3, width_ratios=[3, 2.2, 1.2])
    _episodes(picture, example)
    for row, name in enumerate(scores):
        colour = FAMILIES[name.split("-")[0]]
        score.plot(
            scores[name],
            np.full(len(scores[name]), row),
            "o",
            color=colour,
            mfc="none",
            ms=5,
            clip_on=False,
        )
        score.plot(scores[name].mean(), row, "|", color="black", ms=16, mew=2)
        time.barh(row, seconds[name].mean(), 0.6, color=colour)
    score.set(xlabel=label, yticks=range(len(scores)), yticklabels=list(scores))
    time.set(xlabel="Seconds of fitting", yticks=[])
    for axes in score, time:
        axes.set_ylim(len(scores) - 0.5, -0.5)
        style.plain_frame(axes)
    return figure


def repairs(budgets: Sequence[int], excess: Mapping[int, Mapping[str, np.ndarray]]) -> Figure:
    """By jobs and method, f64[projects, budgets]."""
    figure = Figure(figsize=(9, 4), layout="constrained")
    for axes, (jobs, each) in zip(figure.subplots(1, len(excess)), excess.items(), strict=True):
        for name, (legend, colour, marker) in REPAIRS.items():
            value, low, high, _ = mean(each[name])
            axes.plot(budgets, value, color=colour, marker=marker, mfc="none", label=legend)
            axes.fill_between(budgets, low, high, color=colour, alpha=0.15, lw=0)
        axes.set(
            xscale="log",
            xlabel="Repairs",
            ylabel="Makespan over the best found",
            title=f"{jobs} jobs",
        )
        axes.set_ylim(bottom=0)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        style.plain_frame(axes)
    axes.legend(frameon=False)
    return figure


def _episodes(axes: Axes, done: Fitted) -> None:
    log = done.episodes
    points = np.where(log.action[..., None] == NO_ACTION, np.nan, log.features)
    if points.shape[-1] == 1:
        points = np.dstack([points, np.indices(log.action.shape)[0]])
    if isinstance(done.problem, Maze):
        rewards = done.problem.rewards.T
        image = axes.imshow(
            rewards, cmap="RdGy_r", vmin=-15, vmax=15, origin="lower", aspect="auto"
        )
        axes.figure.colorbar(image, ax=axes, label="Reward", extend="min")
    for rows, label, colour, width in (
        (slice(None), "from every start", style.SKY, 0.6),
        (done.starts, "from the training starts", style.BLUE, 1.6),
    ):
        axes.plot(*points[:, rows, :2].transpose(2, 0, 1), color=colour, lw=width)[0].set_label(
            label
        )
    x, y = AXES.get(type(done.problem), ("First feature", "Second feature, or step"))
    axes.set(xlabel=x, ylabel=y)
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
