"""What episodes would still have earned after the horizon, and how sure their returns are."""

from typing import Any, NamedTuple

import numpy as np

SLIGHT = 1e-3  # a tail up to this share of the rewards may be estimated
OPTION = 5e-4  # if the discounted chance that an episode goes on is no more than this
ROUNDING = 2.0**-23  # of a chance in a belief, at each step


class Tally(NamedTuple):
    """Each is f32[episodes]. All but the first four are discounted."""

    steps: Any
    looks: Any
    unfinished: Any  # 1 if the horizon cut it off
    effort: Any
    returns: Any
    gross: Any  # the return if every step's reward counted as positive
    late: Any  # the return of the second half of the horizon
    duration: Any  # the steps, each times the chance that something could still happen
    going: Any  # that chance at the horizon
    ceiling: Any  # the solved value of the belief at the horizon, which is optimistic

    @property
    def cut_short(self) -> bool:
        """The ceiling alone would not do: it is earned by a better policy, which may end soon."""
        return bool((self._left() > [OPTION, SLIGHT * self.gross.mean()]).any())

    def nearer_the_end(self, before: "Tally") -> bool:
        return bool((self._left() < (1 - SLIGHT) * before._left()).any())

    def _left(self) -> np.ndarray:
        return np.array([self.going.mean(), np.abs(self.ceiling).mean()])


class Returns(NamedTuple):
    each: np.ndarray  # f64[episodes]
    tail: float  # the mean estimate for the steps after the horizon, which is part of them
    doubt: float  # by which rounding and a slight tail may have moved their mean


def within_horizon(tally: Tally) -> Returns:
    """For a horizon that the user chose. A tail is either reported as cut off, or a doubt."""
    slight = 0 if tally.cut_short else float(np.abs(tally.ceiling).mean())
    return Returns(tally.returns, 0.0, _rounding(tally) + slight)


def endless(tally: Tally, discount: float, horizon: int, bound: float | None) -> Returns:
    """Adds the tails. A cost that the values foresee will come, but a gain may never."""
    if discount < 1:
        fall = discount ** (horizon - horizon // 2)
        tail = np.minimum(tally.ceiling, tally.unfinished * tally.late * fall / (1 - fall))
    else:
        tail = np.minimum(tally.ceiling, 0) if tally.cut_short else tally.ceiling
    each, rounding = tally.returns + tail, _rounding(tally)
    if bound is not None and 0 < (excess := each.mean() - bound) <= rounding:
        each -= excess  # the bound is in double precision, and the true mean is not above it
    return Returns(each, float(tail.mean()), rounding + float((tally.ceiling - tail).mean()))


def _rounding(tally: Tally) -> float:
    return float(ROUNDING * tally.duration.mean() * tally.gross.mean())
