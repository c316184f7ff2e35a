"""Where a run ended up, in a few numbers."""

from dataclasses import dataclass

import numpy as np

from hassle_jax.report import statistics
from hassle_jax.run.curves import Curves
from hassle_jax.run.results import Run

LISTED = 20  # seeds that are named in a line of text


@dataclass(frozen=True)
class Summary:
    """Steps per goal at the end of a run. `str` gives it in words."""

    label: str
    window: tuple[int, int]  # the first and last step that count
    steps_per_goal: np.ndarray  # one per seed
    median: float
    interval: tuple[float, float]
    confidence: float
    optimum: float
    failed_seeds: list[int]
    diverged_seeds: list[int]
    goalless_seeds: list[int]  # no goal in the window, so their figure is only its length
    evaluation: tuple[int, float, bool] | None  # the last: its step, its median, and `censored`

    @property
    def censored(self) -> bool:
        """Whether the median is only a lower bound."""
        return 2 * len(self.goalless_seeds) >= len(self.steps_per_goal)

    def __str__(self) -> str:
        seeds, (low, high) = len(self.steps_per_goal), self.interval
        interval = f" ({self.confidence:.0%} confidence: {low:,.1f} to {high:,.1f})" * (seeds > 1)
        failed, bound = self.failed_seeds, "at least " * self.censored
        lines = [
            f"{self.label}, steps {self.window[0]:,} to {self.window[1]:,}",
            f"  median steps per goal  {bound}{self.median:,.1f}{interval}",
            f"  optimum                {self.optimum:,.1f}",
            f"  failed seeds           {len(failed)} of {seeds}{_listed(failed)}",
        ]
        if self.evaluation:
            step, median, censored = self.evaluation
            bound = "at least " * censored
            lines.insert(2, f"  without exploration    {bound}{median:,.1f} at step {step:,}")
        if self.diverged_seeds:
            lines.append(
                f"  diverged               {len(self.diverged_seeds)}{_listed(self.diverged_seeds)}"
            )
        if self.goalless_seeds:
            lines.append(
                f"  reached no goal        {len(self.goalless_seeds)}; each counts as one goal, "
                "which flatters it"
            )
        return "\n".join(lines)


def summarize(run: Run) -> Summary:
    """Sums up the last sixth of a run."""
    window, seeds, facts = statistics.last_sixth(run.curves), run.curves.seed, run.facts
    rates = window.steps_per_goal[:, 0]
    median = statistics.median(rates)
    return Summary(
        label=run.config.label,
        window=(int(window.start[0]) + 1, run.config.steps),
        steps_per_goal=rates,
        median=float(median.value),
        interval=(float(median.low), float(median.high)),
        confidence=median.confidence,
        optimum=facts.optimal_steps,
        failed_seeds=seeds[statistics.failed(run, window)[:, 0]].tolist(),
        diverged_seeds=facts.diverged_seeds,
        goalless_seeds=seeds[window.goals[:, 0] == 0].tolist(),
        evaluation=_last_evaluation(run.evaluation) if run.evaluation else None,
    )


def _last_evaluation(tests: Curves) -> tuple[int, float, bool]:
    median = float(np.median(tests.steps_per_goal[:, -1]))
    return int(tests.step[-1]), median, bool((tests.goals[:, -1] == 0).mean() >= 0.5)


def _listed(seeds: list[int]) -> str:
    names = [*map(str, seeds[:LISTED]), *["..."] * (len(seeds) > LISTED)]
    return f" (seed{'s' * (len(seeds) > 1)} {', '.join(names)})" if seeds else ""
