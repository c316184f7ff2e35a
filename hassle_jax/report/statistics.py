"""Statistics over seeds. Failed seeds are never left out."""

from typing import NamedTuple

import numpy as np
from scipy.special import bdtr

from hassle_jax.run.curves import Curves

CONFIDENCE = 0.95
FAILURE_FACTOR = 10  # a seed has failed if it ends above this many times the optimum


class Estimate(NamedTuple):
    value: np.ndarray
    low: np.ndarray
    high: np.ndarray
    confidence: float  # the interval's, at least; below CONFIDENCE only with under six seeds


def median(samples: np.ndarray) -> Estimate:
    """The median along the first axis, with an interval between two order statistics.

    The number of samples below the true median is binomial whatever their distribution, so the
    interval is exact and needs no resampling.
    """
    ordered, n = np.sort(samples, axis=0), len(samples)
    coverage = 1 - 2 * bdtr(np.arange(n), n, 0.5)
    k = max(int((coverage >= CONFIDENCE).sum()) - 1, 0)
    confidence = min(float(coverage[k]), CONFIDENCE)
    return Estimate(np.median(ordered, axis=0), ordered[k], ordered[n - 1 - k], confidence)


class Window(NamedTuple):
    """The end of a run."""

    after: int  # it covers the steps after this one
    goals: np.ndarray  # i64[seeds]
    steps_per_goal: np.ndarray  # f64[seeds]; no goal counts as one


def last_sixth(curves: Curves) -> Window:
    """The whole intervals that come closest to the last sixth of the run."""
    starts, end = np.concatenate([[0], curves.step[:-1]]), curves.step[-1]
    first = np.abs(6 * starts - 5 * end).argmin()
    goals = curves.goals[:, first:].sum(axis=1)
    return Window(int(starts[first]), goals, (end - starts[first]) / np.maximum(goals, 1))
