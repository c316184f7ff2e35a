"""The online policies: what they need to know of a belief, and how they choose."""

from typing import Any, NamedTuple, Protocol

import numpy as np
from jax import Array

from envs_jax._xla.arrays import smallest
from envs_jax.sensing.comdp import Comdp

NEGLIGIBLE = 1e-10  # a state is dropped if it and the signal together were no likelier
TIE = 2e-6  # a share of the value; rounding must not buy a look


class Beliefs(Protocol):
    """Tracks a wave of beliefs, in a working state of its own. Lanes lie along the last axis."""

    @property
    def lanes(self) -> int: ...

    def begin(self) -> Any:
        """Returns `work` at the start belief."""

    def predict(self, work: Any) -> tuple[Any, Array]:
        """Begins a step. Gives the beliefs' means of `by_state`, f32[:, lanes]."""

    def replies(self, work: Any) -> tuple[Any, Array]:
        """sum_o max_a' sum_s' P(s', o) Q(s', a'), as f32[sensors, actions, lanes]."""

    def update(self, work: Any, action: Array, signal: Array) -> Any:
        """Bayes' rule."""

    def mean(self, work: Any, values: Array) -> Array:
        """f32[lanes], the beliefs' means of f32[states]."""

    def effort(self, work: Any) -> Any:
        """Roughly the nanoseconds that the step has taken for each lane, on one core."""


def by_state(model: Comdp, q: np.ndarray) -> np.ndarray:
    """f32[states, 2 * actions + 1]: R, Q, and whether anything can still happen there."""
    return np.column_stack([model.reward, centred(model, q), model.going]).astype(np.float32)


def centred(model: Comdp, q: np.ndarray) -> np.ndarray:
    """A shift changes no choice, and saves precision."""
    return q - model.start @ q.max(axis=1)


class Policy(NamedTuple):
    cost: Array  # f32[sensors]
    discount: Array  # f32[]

    def choose(self, reward: Array, q: Array, replies: Array | None) -> tuple[Array, Array]:
        """An action and a sensor for one belief: by two steps of lookahead, or else by QMDP."""
        worth = (
            q[None] if replies is None else reward - self.cost[:, None] + self.discount * replies
        )
        return cheapest_best(worth, self.cost)


def cheapest_best(worth: Any, cost: Any) -> tuple[Array, Array]:
    """From f32[sensors, actions]. Near ties go to the cheapest sensor, then the first action."""
    xp = worth.__array_namespace__()  # NumPy's arrays stay off every device
    good = worth >= worth.max() - TIE * abs(worth.max())
    prices = xp.where(good, cost[: len(worth), None], np.inf).ravel()
    choice = prices.argmin() if xp is np else smallest(prices)[1]
    return choice % worth.shape[1], choice // worth.shape[1]


def lookahead(model: Comdp, q: np.ndarray, belief: np.ndarray) -> np.ndarray:
    """f64[sensors, actions]: the terms of L2 for one belief, in double precision."""
    chance, sensor = model.signals
    replies = [
        np.bincount(sensor, (seen.T @ ((belief @ moves)[:, None] * q)).max(axis=1))
        for moves, seen in zip(
            model.by_action(model.transition), model.by_action(chance), strict=True
        )
    ]
    return belief @ model.reward - model.costs[:, None] + model.discount * np.transpose(replies)
