"""Learning curves: totals per seed and reporting interval."""

from typing import NamedTuple

import numpy as np

MEASURES = "episodes", "goals", "mean_length", "mean_return", "reward"


class Curves(NamedTuple):
    """Counts and means cover the episodes that ended in an interval. With none, a mean is NaN."""

    seed: np.ndarray  # i64[seeds]
    step: np.ndarray  # i64[intervals], steps of learning by the end of each
    span: np.ndarray  # i64[intervals], steps that each covers
    episodes: np.ndarray  # i64[seeds, intervals]
    goals: np.ndarray  # i64[seeds, intervals]
    mean_length: np.ndarray  # f64[seeds, intervals]
    mean_return: np.ndarray  # f64[seeds, intervals]
    reward: np.ndarray  # f64[seeds, intervals], summed over the interval's steps

    @staticmethod
    def from_totals(
        seed: np.ndarray, step: np.ndarray, span: np.ndarray, totals: np.ndarray
    ) -> "Curves":
        """`totals` is f64[seeds, intervals, fields of `Sums`]."""
        episodes, goals, lengths, returns, reward = np.moveaxis(totals, -1, 0)
        count = np.where(episodes > 0, episodes, np.nan)
        counts = episodes.astype(np.int64), goals.astype(np.int64)
        return Curves(seed, step, span, *counts, lengths / count, returns / count, reward.copy())

    def take(self, rows: slice) -> "Curves":
        """Those of some seeds."""
        return self._replace(**{name: getattr(self, name)[rows] for name in ("seed", *MEASURES)})

    def totals(self) -> np.ndarray:
        """Totals from which `from_totals` makes these curves again, bit for bit."""
        lengths, returns = (
            np.where(self.episodes > 0, mean * self.episodes, 0)
            for mean in (self.mean_length, self.mean_return)
        )
        return np.stack([self.episodes, self.goals, lengths.round(), returns, self.reward], -1)

    @property
    def steps_per_goal(self) -> np.ndarray:
        """f64[seeds, intervals]. An interval with no goal counts one."""
        return self.span / np.maximum(self.goals, 1)

    def columns(self) -> dict[str, np.ndarray]:
        """One row per seed and interval."""
        return {
            "seed": np.repeat(self.seed, len(self.step)),
            "step": np.tile(self.step, len(self.seed)),
            **{name: getattr(self, name).ravel() for name in MEASURES},
        }
