"""What episodes would still have earned after the horizon, and how sure their returns are."""

from typing import Any, NamedTuple

import numpy as np

MAX_TAIL = 1e-3  # a tail up to this share of the rewards may be estimated
MAX_NONTERMINAL = 5e-4  # if the discounted probability that an episode goes on is no more than this
ROUNDING = 2.0**-23  # of a probability in a belief, at each step


class EpisodeStats(NamedTuple):
    """Each is f32[episodes]. All but the first four are discounted."""

    steps: Any
    sensor_steps: Any
    unfinished: Any  # 1 if the horizon cut it off
    effort: Any
    returns: Any
    absolute_returns: Any  # the return if every step's reward counted as positive
    late_returns: Any  # the return of the second half of the horizon
    duration: Any  # the steps, each times the probability that something could still happen
    nonterminal: Any  # that probability at the horizon
    final_value: Any  # the solved value of the belief at the horizon, which is optimistic

    @property
    def cut_short(self) -> bool:
        """`final_value` alone would not do: it assumes a better policy, which may end soon."""
        return bool(
            (self._left() > [MAX_NONTERMINAL, MAX_TAIL * self.absolute_returns.mean()]).any()
        )

    def nearer_the_end(self, before: "EpisodeStats") -> bool:
        return bool((self._left() < (1 - MAX_TAIL) * before._left()).any())

    def _left(self) -> np.ndarray:
        return np.array([self.nonterminal.mean(), np.abs(self.final_value).mean()])


class Returns(NamedTuple):
    each: np.ndarray  # f64[episodes]
    tail: float  # the mean estimate for the steps after the horizon, which is part of them
    error: float  # by which rounding and a small tail may have moved their mean


def within_horizon(stats: EpisodeStats) -> Returns:
    """For a horizon that the user chose. A tail is reported as cut off, or counts as error."""
    small = 0 if stats.cut_short else float(np.abs(stats.final_value).mean())
    return Returns(stats.returns, 0.0, _rounding(stats) + small)


def endless(stats: EpisodeStats, discount: float, horizon: int, bound: float | None) -> Returns:
    """Adds the tails. A cost that the values foresee will come, but a gain may never."""
    if discount < 1:
        fall = discount ** (horizon - horizon // 2)
        tail = np.minimum(
            stats.final_value, stats.unfinished * stats.late_returns * fall / (1 - fall)
        )
    else:
        tail = np.minimum(stats.final_value, 0) if stats.cut_short else stats.final_value
    each, rounding = stats.returns + tail, _rounding(stats)
    if bound is not None and 0 < (excess := each.mean() - bound) <= rounding:
        each -= excess  # the bound is in double precision, and the true mean is not above it
    return Returns(each, float(tail.mean()), rounding + float((stats.final_value - tail).mean()))


def _rounding(stats: EpisodeStats) -> float:
    return float(ROUNDING * stats.duration.mean() * stats.absolute_returns.mean())
