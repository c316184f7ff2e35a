"""Learners side by side by steps and by wall time."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from matplotlib.figure import Figure

from hassle_jax.peer import PeerRun
from hassle_jax.report import statistics, style
from hassle_jax.run.results import Run

LEVELS = 2, 1.25, 1.1  # times the optimum


class Racer(NamedTuple):
    legend: str
    end: np.ndarray  # i64[intervals], in steps
    goals: np.ndarray  # i64[seeds, intervals]
    seconds: float  # to train all seeds, without compiling

    @classmethod
    def of_run(cls, legend: str, run: Run) -> Self:
        return cls(legend, run.curves.step, run.curves.goals, run.facts.train_seconds)

    @classmethod
    def of_peer(cls, run: PeerRun) -> Self:
        end = run.every * np.arange(1, len(run.goals[0]) + 1)
        return cls(f"PQN (rejax {run.rejax})", end, np.array(run.goals), run.train_seconds)

    @property
    def median(self) -> statistics.Estimate:
        return statistics.median(np.diff(self.end, prepend=0) / np.maximum(self.goals, 1))

    @property
    def time(self) -> np.ndarray:
        return self.seconds * self.end / self.end[-1]


def rows(racers: Sequence[Racer], optimum: float) -> list[list[str]]:
    """When the median first gets down to each level."""

    def until(racer: Racer, level: float) -> str:
        down = np.flatnonzero((racer.median.value <= level * optimum) & racer.goals.any(axis=0))
        return (
            f"{racer.end[down[0]]:,} steps, {racer.time[down[0]]:.2g} s" if len(down) else "never"
        )

    def final(racer: Racer) -> str:
        late = 6 * racer.end > 5 * racer.end[-1]
        steps = np.diff(racer.end, prepend=0)[late].sum()
        ratios = steps / np.maximum(racer.goals[:, late].sum(axis=1), 1) / optimum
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
    style.steps_per_goal_axes(by_steps, max(x.end[-1] for x in racers), optimum)
    by_time.axhline(optimum, color="0.3", ls=(0, (6, 3)), lw=0.8)
    by_time.set(xscale="log", xlabel=f"Seconds to train {len(racers[0].goals):,} seeds that far")
    style.plain_log_ticks(by_time.xaxis, dense=100)
    style.plain_frame(by_time)
    by_steps.legend(frameon=False)
    figure.suptitle(f"{title} (median, with 95% band)", x=0.01, ha="left")
    return figure
