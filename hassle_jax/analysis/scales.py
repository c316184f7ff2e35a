"""What runs are judged by: steps per goal where that is the point, or else their rewards."""

from collections.abc import Sequence
from enum import StrEnum

import numpy as np

from hassle_jax.analysis import statistics
from hassle_jax.analysis.statistics import Tally
from hassle_jax.common.results import Run

SHORTEST = 20  # times the optimum, for the span behind a point of a figure


class Scale(StrEnum):
    STEPS = "steps per goal"
    ACTIONS = "actions per episode"  # the HASSLE paper's, in which a time-out counts in full
    RETURN = "mean return"
    RATE = "reward per step"

    @staticmethod
    def of(runs: Sequence[Run]) -> "Scale":
        if all(run.facts.optimal_steps or _only_goals_pay(run) for run in runs):
            return Scale.STEPS
        return Scale.RETURN if any(run.curves.episodes.any() for run in runs) else Scale.RATE

    @property
    def counts_steps(self) -> bool:
        return self in (Scale.STEPS, Scale.ACTIONS)

    def values(self, tally: Tally) -> np.ndarray:
        """f64[seeds, spans]. A span in which no episode ended counts as one."""
        if self is Scale.STEPS:
            return tally.steps_per_goal
        if self is Scale.ACTIONS:
            return tally.actions_per_episode
        if self is Scale.RATE:
            return tally.reward / (tally.end - tally.start)
        ended = tally.episodes > 0
        return np.where(ended, tally.returns, tally.reward) / np.maximum(tally.episodes, 1)

    def levels(self, run: Run, by: int | None = None) -> np.ndarray:
        """f64[seeds], in the last sixth of the run, or of its first `by` steps."""
        return self.values(statistics.last_sixth(run.curves, by))[:, 0]

    def costs(self, run: Run) -> np.ndarray:
        """The levels in a form that can be compared across runs. Less is better."""
        unit = (run.facts.optimal_steps or 1) if self.counts_steps else -1
        return self.levels(run) / unit

    def optimum(self, run: Run) -> float | None:
        if self.counts_steps:
            return run.facts.optimal_steps
        return run.facts.optimal_return if self is Scale.RETURN else None

    def shortest_span(self, run: Run) -> float:
        """A shorter one would flatter any learner."""
        if self.counts_steps:
            return SHORTEST * (run.facts.optimal_steps or float(run.curves.steps_per_goal.min()))
        return float(np.nan_to_num(run.curves.mean_length).max())

    def for_plotting(self, run: Run, points: int) -> Tally:
        shortest = max(self.shortest_span(run), run.config.steps / points)
        return statistics.pooled(run.curves, shortest)

    def reached(self, tally: Tally, level: float) -> np.ndarray:
        """bool[seeds, spans]. A span with no goal, or no episode, never has."""
        if self.counts_steps:
            return (self.values(tally) <= level) & (tally.goals > 0)
        return (self.values(tally) >= level) & ((tally.episodes > 0) | (self is Scale.RATE))

    def text(self, value: float) -> str:
        return f"{value:,.1f}" if self.counts_steps or abs(value) >= 100 else f"{value:#.3g}"


def _only_goals_pay(run: Run) -> bool:
    """Then even a slow agent has the best return."""
    goals, reward = run.curves.goals, run.curves.reward
    pay = reward.sum() / max(goals.sum(), 1)
    return run.facts.optimal_return is None and pay > 0 and np.allclose(reward, pay * goals, 1e-4)


def median_row(run: Run) -> int:
    """That of the median seed."""
    return int(np.argsort(Scale.of([run]).costs(run), kind="stable")[(run.config.seeds - 1) // 2])
