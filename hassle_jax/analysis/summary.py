"""Where a run ended up, in a few numbers."""

from dataclasses import dataclass

import numpy as np

from hassle_jax.analysis import statistics
from hassle_jax.analysis.scales import Scale
from hassle_jax.analysis.statistics import Tally
from hassle_jax.common.results import Run

LISTED = 20  # seeds that are named in a line of text


@dataclass(frozen=True)
class Summary:
    """Where the seeds of a run ended up. `str` gives it in words."""

    label: str
    window: tuple[int, int]  # the first and last step that count
    steps_per_goal: np.ndarray  # one per seed
    measure: Scale  # what the next five are in; it is a string, such as "steps per goal"
    levels: np.ndarray  # one per seed
    median: float  # over the seeds
    interval: tuple[float, float]  # the median's, with that `confidence`
    optimum: float | None
    evaluation: tuple[int, float, bool] | None  # the last: its step, its median, and `censored`
    confidence: float
    failed_seeds: list[int]
    diverged_seeds: list[int]
    goalless_seeds: list[int]  # no goal in the window, so their figure is only its length
    cut_off_cells: int

    @property
    def censored(self) -> bool:
        """Whether the median is only a lower bound."""
        return 2 * len(self.goalless_seeds) >= len(self.steps_per_goal)

    def __str__(self) -> str:
        seeds, text, failed = len(self.levels), self.measure.text, self.failed_seeds
        low, high = map(text, self.interval)
        interval = f" ({self.confidence:.0%} confidence: {low} to {high})" * (seeds > 1)
        rows = {
            f"median {self.measure.removeprefix('mean ')}": "at least " * self.censored
            + text(self.median)
            + interval
        }
        if self.evaluation:
            step, median, censored = self.evaluation
            rows["without exploration"] = (
                "at least " * censored + f"{text(median)} at step {step:,}"
            )
        if self.optimum is not None:
            rows["optimum"] = text(self.optimum)
        rows["failed seeds"] = f"{len(failed)} of {seeds}{_listed(failed)}"
        if self.diverged_seeds:
            rows["diverged"] = f"{len(self.diverged_seeds)}{_listed(self.diverged_seeds)}"
        if goalless := len(self.goalless_seeds):
            rows["reached no goal"] = f"{goalless}; each counts as one goal, which flatters it"
        if self.cut_off_cells:
            rows["cut-off cells"] = (
                f"{self.cut_off_cells:,}; they cannot reach the goal, so are no starts"
            )
        head = f"{self.label}, steps {self.window[0]:,} to {self.window[1]:,}"
        return "\n".join([head, *(f"  {name:<22} {row}" for name, row in rows.items())])


def summarize(run: Run, measure: Scale | None = None) -> Summary:
    """Sums up the last sixth of a run, by default in the measure that suits its environment."""
    window, seeds, facts = statistics.last_sixth(run.curves), run.curves.seed, run.facts
    scale, tests = measure or Scale.of([run]), statistics.evaluations(run)
    median = statistics.median(levels := scale.values(window)[:, 0])
    return Summary(
        label=run.config.label,
        window=(int(window.start[0]) + 1, run.config.steps),
        steps_per_goal=window.steps_per_goal[:, 0],
        measure=scale,
        levels=levels,
        median=float(median.value),
        interval=(float(median.low), float(median.high)),
        optimum=scale.optimum(run),
        evaluation=_last_evaluation(tests, scale) if tests else None,
        confidence=median.confidence,
        failed_seeds=seeds[statistics.failed(run, window)[:, 0]].tolist(),
        diverged_seeds=facts.diverged_seeds,
        goalless_seeds=seeds[(window.goals[:, 0] == 0) & (scale is Scale.STEPS)].tolist(),
        cut_off_cells=facts.cut_off_cells,
    )


def _last_evaluation(tests: Tally, scale: Scale) -> tuple[int, float, bool]:
    censored = scale is Scale.STEPS and (tests.goals[:, -1] == 0).mean() >= 0.5
    return int(tests.end[-1]), float(np.median(scale.values(tests)[:, -1])), bool(censored)


def _listed(seeds: list[int]) -> str:
    names = [*map(str, seeds[:LISTED]), *["..."] * (len(seeds) > LISTED)]
    return f" (seed{'s' * (len(seeds) > 1)} {', '.join(names)})" if seeds else ""
