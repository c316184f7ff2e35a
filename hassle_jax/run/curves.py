"""Learning curves: totals per seed and reporting interval, and their CSV form."""

import csv
from itertools import repeat
from pathlib import Path
from typing import NamedTuple

import numpy as np


class Curves(NamedTuple):
    """Counts and means cover the episodes that ended in an interval. With none, a mean is NaN."""

    seed: np.ndarray  # i64[seeds]
    step: np.ndarray  # i64[intervals], steps taken by the end of each
    episodes: np.ndarray  # i64[seeds, intervals]
    goals: np.ndarray  # i64[seeds, intervals]
    mean_length: np.ndarray  # f64[seeds, intervals]
    mean_return: np.ndarray  # f64[seeds, intervals]
    reward: np.ndarray  # f64[seeds, intervals], summed over the interval's steps

    @staticmethod
    def from_totals(seed: np.ndarray, step: np.ndarray, totals: np.ndarray) -> "Curves":
        """`totals` is f64[fields of `Sums`, seeds, intervals]."""
        episodes, goals, lengths, returns, reward = totals
        count = np.where(episodes > 0, episodes, np.nan)
        counts = episodes.astype(np.int64), goals.astype(np.int64)
        return Curves(seed, step, *counts, lengths / count, returns / count, reward)

    @property
    def steps_per_goal(self) -> np.ndarray:
        """f64[seeds, intervals]. An interval with no goal counts one."""
        return np.diff(self.step, prepend=0) / np.maximum(self.goals, 1)


def write_csv(path: Path, label: str, curves: Curves) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["label", *Curves._fields])
        for i, seed in enumerate(curves.seed.tolist()):
            columns = ([x if x == x else "" for x in table[i].tolist()] for table in curves[2:])
            writer.writerows(zip(repeat(label), repeat(seed), curves.step.tolist(), *columns))


def read_csv(path: Path, seeds: int) -> Curves:
    table = np.loadtxt(
        path,
        delimiter=",",
        comments=None,
        quotechar='"',
        skiprows=1,
        usecols=range(1, 1 + len(Curves._fields)),
        converters=lambda text: float(text or "nan"),
        encoding="utf-8",
        ndmin=2,
    )
    columns = table.T.reshape(len(Curves._fields), seeds, -1)
    seed, step, episodes, goals = columns[:4].astype(np.int64)
    return Curves(seed[:, 0], step[0], episodes, goals, *columns[4:])
