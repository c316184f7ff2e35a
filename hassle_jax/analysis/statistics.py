"""Statistics over seeds. Failed seeds are never left out."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import bdtr, stdtrit

from hassle_jax.common.curves import Curves
from hassle_jax.common.results import Run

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


def mean(samples: np.ndarray, overlap: float = 0) -> Estimate:
    """The mean along the first axis, with Student's interval.

    Samples from random splits of one table are not independent. For those, `overlap` is the ratio
    of test rows to training rows, which widens the interval (Nadeau and Bengio's correction).
    """
    n, value = len(samples), np.asarray(samples.mean(axis=0))
    half = (
        stdtrit(n - 1, (1 + CONFIDENCE) / 2)
        * samples.std(axis=0, ddof=1)
        * (1 / n + overlap) ** 0.5
    )
    return Estimate(value, value - half, value + half, CONFIDENCE)


def iqm(samples: np.ndarray) -> float:
    """The interquartile mean (Agarwal et al., 2021): without the best and the worst quarter."""
    return float(iqm_of_sorted(np.sort(samples)))


def iqm_of_sorted(ordered: np.ndarray) -> np.ndarray:
    n = ordered.shape[-1]
    return ordered[..., n // 4 : n - n // 4].mean(axis=-1)


class Tally(NamedTuple):
    """Counts over consecutive spans of steps."""

    start: np.ndarray  # i64[spans]; a span covers the steps after this one
    end: np.ndarray  # i64[spans]
    episodes: np.ndarray  # i64[seeds, spans]
    goals: np.ndarray  # i64[seeds, spans]
    lengths: np.ndarray  # f64[seeds, spans], summed over those episodes
    returns: np.ndarray  # f64[seeds, spans], likewise
    reward: np.ndarray  # f64[seeds, spans]

    @property
    def steps_per_goal(self) -> np.ndarray:
        """A span with no goal counts one."""
        return (self.end - self.start) / np.maximum(self.goals, 1)

    @property
    def actions_per_episode(self) -> np.ndarray:
        """An episode that timed out counts with its length. A span in which none ended is one."""
        lengths = np.where(self.episodes > 0, self.lengths, self.end - self.start)
        return lengths / np.maximum(self.episodes, 1)

    def down_to(self, level: float) -> np.ndarray:
        """bool[seeds, spans]. A span with no goal never is, however short."""
        return (self.steps_per_goal <= level) & (self.goals > 0)


def pooled(curves: Curves, shortest: float) -> Tally:
    """Joins intervals into spans of at least `shortest` steps. The last span takes any rest.

    Since no goal counts as one, a short span would make any learner look good.
    """
    every, steps = int(curves.step[0]), int(curves.step[-1])
    width = max(math.ceil(shortest / every), 1)
    return _tally(curves, np.arange(max(steps // (width * every), 1)) * width, len(curves.step))


def evaluations(run: Run) -> Tally | None:
    """Each is a span that ends at the step where it was made."""
    if (x := run.evaluation) is None:
        return None
    return Tally(x.step - x.span, x.step, *_sums(x))


def first_crossing(spans: Tally, there: np.ndarray) -> np.ndarray:
    """f64[seeds], the end of the first span for which `there` holds, or infinity.

    It must hold for the next span too, if there is one: one alone may be luck.
    """
    stays = there & np.append(there[:, 1:], there[:, -1:], axis=1)
    return np.where(stays, spans.end, np.inf).min(axis=1)


def optimum(run: Run) -> float:
    """For runs whose optimal steps are known."""
    assert run.facts.optimal_steps is not None
    return run.facts.optimal_steps


def levels(run: Run, by: int | None = None) -> np.ndarray:
    """f64[seeds], steps per goal in the last sixth of the run, or of its first `by` steps."""
    return last_sixth(run.curves, by).steps_per_goal[:, 0]


def over_optimum(run: Run, by: int | None = None) -> np.ndarray:
    return levels(run, by) / optimum(run)


def last_sixth(curves: Curves, by: int | None = None) -> Tally:
    """One span: the whole intervals that come closest to the last sixth of the first `by` steps."""
    stop = len(curves.step) if by is None else max(int((curves.step <= by).sum()), 1)
    starts, end = np.concatenate([[0], curves.step[: stop - 1]]), curves.step[stop - 1]
    long_enough = starts[12 * (end - starts) >= end]
    return _tally(curves, np.abs(6 * long_enough - 5 * end).argmin(keepdims=True), stop)


def sixths(curves: Curves, shortest: float) -> Tally:
    """The last sixth of the steps up to each interval's end. Only the last may be too short."""
    spans = [last_sixth(curves, by) for by in curves.step]
    spans = [x for x in spans[:-1] if x.end - x.start >= shortest] + spans[-1:]
    return Tally._make(np.concatenate(field, axis=-1) for field in zip(*spans, strict=True))


def failed(run: Run, tally: Tally) -> np.ndarray:
    """bool[seeds, spans]. Divergence is known only for the end of a run."""
    curves, best, diverged = run.curves, run.facts.optimal_steps, run.facts.diverged_seeds
    failed = np.isin(curves.seed, diverged)[:, None] & (tally.end == curves.step[-1])
    return failed | ~tally.down_to(FAILURE_FACTOR * best) if best else failed


def _tally(curves: Curves, firsts: np.ndarray, stop: int) -> Tally:
    edges = np.concatenate([[0], curves.step])[[*firsts, stop]]
    counts = (np.add.reduceat(x[:, :stop], firsts, axis=1) for x in _sums(curves))
    return Tally(edges[:-1], edges[1:], *counts)


def _sums(curves: Curves) -> list[np.ndarray]:
    lengths, returns = np.nan_to_num([curves.mean_length, curves.mean_return]) * curves.episodes
    return [curves.episodes, curves.goals, lengths, returns, curves.reward]
