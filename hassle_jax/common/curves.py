"""Learning curves: totals per seed and reporting interval."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

MEASURES = "episodes", "goals", "mean_length", "mean_return", "reward"
COUNT = "_count"  # ends the name of the column that counts a metric's samples


def is_metric_name(name: object) -> bool:
    taken = "label", "seed", "step", "steps_per_goal", *MEASURES
    return str(name).isidentifier() and name not in taken and not str(name).endswith(COUNT)


def metric_columns(names: Iterable[str]) -> list[str]:
    return [name + end for name in names for end in ("", COUNT)]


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
    reported: Mapping[str, np.ndarray] = {}  # the `metric_columns`, each f64[seeds, intervals]

    @staticmethod
    def from_totals(
        seed: np.ndarray,
        step: np.ndarray,
        span: np.ndarray,
        totals: np.ndarray,
        metrics: Sequence[str] = (),
    ) -> "Curves":
        """`totals` is f64[seeds, intervals, leaves of `Sums`]."""
        episodes, goals, lengths, returns, reward, *rest = np.moveaxis(totals, -1, 0).copy()
        rest[::2] = map(_mean, rest[::2], rest[1::2])
        reported = dict(zip(metric_columns(metrics), rest, strict=True))
        counts = episodes.astype(np.int64), goals.astype(np.int64)
        means = _mean(lengths, episodes), _mean(returns, episodes)
        return Curves(seed, step, span, *counts, *means, reward, reported)

    def totals(self) -> np.ndarray:
        """Totals from which `from_totals` makes these curves again, bit for bit."""
        lengths, returns = (_sum(x, self.episodes) for x in (self.mean_length, self.mean_return))
        rest = list(self.reported.values())
        rest[::2] = map(_sum, rest[::2], rest[1::2])
        fields = self.episodes, self.goals, lengths.round(), returns, self.reward, *rest
        return np.stack(fields, -1)

    @property
    def measures(self) -> dict[str, np.ndarray]:
        """Every array of seeds by intervals, by the name of its column."""
        return {name: getattr(self, name) for name in MEASURES} | dict(self.reported)

    def with_measures(self, seed: np.ndarray, measures: Mapping[str, np.ndarray]) -> "Curves":
        own = {name: measures[name] for name in MEASURES}
        reported = {name: x for name, x in measures.items() if name not in own}
        return Curves(seed, self.step, self.span, reported=reported, **own)

    def take(self, rows: slice) -> "Curves":
        """Those of some seeds."""
        return self.with_measures(self.seed[rows], {k: x[rows] for k, x in self.measures.items()})

    @property
    def metrics(self) -> dict[str, np.ndarray]:
        """The mean of each metric in each interval."""
        return dict(list(self.reported.items())[::2])

    @property
    def steps_per_goal(self) -> np.ndarray:
        """f64[seeds, intervals]. An interval with no goal counts one."""
        return self.span / np.maximum(self.goals, 1)

    def columns(self) -> dict[str, np.ndarray]:
        """One row per seed and interval."""
        return {
            "seed": np.repeat(self.seed, len(self.step)),
            "step": np.tile(self.step, len(self.seed)),
            **{name: x.ravel() for name, x in self.measures.items()},
        }


def _mean(total: np.ndarray, count: np.ndarray) -> np.ndarray:
    return total / np.where(count > 0, count, np.nan)


def _sum(mean: np.ndarray, count: np.ndarray) -> np.ndarray:
    return np.where(count > 0, mean * count, 0)
