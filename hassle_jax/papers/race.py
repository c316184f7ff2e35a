"""Learners side by side by steps and by wall time."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from matplotlib.figure import Figure

from hassle_jax.analysis import statistics
from hassle_jax.analysis.scales import Scale
from hassle_jax.common.curves import MEASURES, Curves
from hassle_jax.common.results import Run
from hassle_jax.papers.peer import PeerRun
from hassle_jax.plots import style

LEVELS = 2, 1.25, 1.1  # times the optimum


class Racer(NamedTuple):
    legend: str
    curves: Curves
    seconds: float  # to train all seeds, without compiling

    @classmethod
    def of_run(cls, legend: str, run: Run) -> Self:
        return cls(legend, run.curves, run.facts.train_seconds)

    @classmethod
    def of_peer(cls, run: PeerRun) -> Self:
        """Only its goals were counted."""
        goals = np.array(run.goals)
        seed, span = run.first_seed + np.arange(len(goals)), np.full(goals.shape[1], run.every)
        measures: Any = dict.fromkeys(MEASURES, np.full(goals.shape, np.nan)) | {"goals": goals}
        curves = Curves(seed, span.cumsum(), span, **measures)
        return cls(f"PQN (rejax {run.rejax})", curves, run.train_seconds)

    @property
    def end(self) -> np.ndarray:
        return self.curves.step

    @property
    def median(self) -> statistics.Estimate:
        return statistics.median(self.curves.steps_per_goal)

    @property
    def time(self) -> np.ndarray:
        return self.seconds * self.end / self.end[-1]


def rows(racers: Sequence[Racer], optimum: float) -> list[list[str]]:
    """When the median first gets down to each level."""

    def until(racer: Racer, level: float) -> str:
        down = np.flatnonzero(
            (racer.median.value <= level * optimum) & racer.curves.goals.any(axis=0)
        )
        return (
            f"{racer.end[down[0]]:,} steps, {racer.time[down[0]]:.2g} s" if len(down) else "never"
        )

    def final(racer: Racer) -> str:
        ratios = statistics.last_sixth(racer.curves).steps_per_goal / optimum
        return f"{np.median(ratios):.2f}, worst seed {ratios.max():.2f}"

    header = ["", *(f"To {x} times the optimum" for x in LEVELS), "At the end"]
    return [header, *([x.legend, *(until(x, y) for y in LEVELS), final(x)] for x in racers)]


def draw(racers: Sequence[Racer], optimum: float, title: str) -> Figure:
    figure = Figure(figsize=(10, 4.2), layout="constrained")
    by_steps, by_time = figure.subplots(1, 2, sharey=True)
    for racer, colour in zip(racers, style.COLOURS[::2], strict=False):
        band = racer.median
        for axes, x in (by_steps, racer.end), (by_time, racer.time):
            axes.plot(x, band.value, color=colour, lw=1.3, label=racer.legend)
            axes.fill_between(x, band.low, band.high, color=colour, alpha=0.15, lw=0)
    style.log_axes(by_steps, Scale.STEPS, max(x.end[-1] for x in racers), optimum)
    by_time.axhline(optimum, color="0.3", ls=(0, (6, 3)), lw=0.8)
    by_time.set(
        xscale="log", xlabel=f"Seconds to train {len(racers[0].curves.seed):,} seeds that far"
    )
    style.plain_log_ticks(by_time.xaxis, dense=100)
    style.plain_frame(by_time)
    by_steps.legend(frameon=False)
    figure.suptitle(f"{title} (median, with 95% band)", x=0.01, ha="left")
    return figure
