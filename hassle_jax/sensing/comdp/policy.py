"""The online policies: what they need to know of a belief, and how they choose."""

from typing import Any, NamedTuple, Protocol

import numpy as np
from jax import Array

from envs_jax._xla.arrays import smallest
from envs_jax.sensing.comdp import Comdp

NEGLIGIBLE = 1e-10  # a state is dropped if it and the signal together were no likelier
TIE = 2e-6  # a share of the value; rounding must not make a sensor seem to pay


class BeliefTracker(Protocol):
    """Tracks a batch of beliefs in a carry of its own. The batch is the last axis."""

    @property
    def batch_size(self) -> int: ...

    def begin(self) -> Any:
        """The carry at the start belief."""

    def predict(self, carry: Any) -> tuple[Any, Array]:
        """Begins a step. Gives the beliefs' means of `by_state`, f32[:, batch]."""

    def next_values(self, carry: Any) -> tuple[Any, Array]:
        """sum_o max_a' sum_s' P(s', o) Q(s', a'), as f32[sensors, actions, batch]."""

    def update(self, carry: Any, action: Array, signal: Array) -> Any:
        """Bayes' rule."""

    def mean(self, carry: Any, values: Array) -> Array:
        """f32[batch], the beliefs' means of f32[states]."""

    def effort(self, carry: Any) -> Any:
        """Roughly the nanoseconds that the step has taken for each belief, on one core."""


def by_state(model: Comdp, q: np.ndarray) -> np.ndarray:
    """f32[states, 2 * actions + 1]: R, Q, and whether anything can still happen there."""
    return np.column_stack([model.reward, centred(model, q), model.nonterminal]).astype(np.float32)


def centred(model: Comdp, q: np.ndarray) -> np.ndarray:
    """A shift changes no choice, and saves precision."""
    return q - model.start @ q.max(axis=1)


class Policy(NamedTuple):
    cost: Array  # f32[sensors]
    discount: Array  # f32[]

    def choose(self, reward: Array, q: Array, next_values: Array | None) -> tuple[Array, Array]:
        """An action and a sensor for one belief: by two steps of lookahead, or else by QMDP."""
        if next_values is None:
            return cheapest_best(q[None], self.cost)
        scores = reward - self.cost[:, None] + self.discount * next_values
        return cheapest_best(scores, self.cost)


def cheapest_best(scores: Any, cost: Any) -> tuple[Array, Array]:
    """From f32[sensors, actions]. Near ties go to the cheapest sensor, then the first action."""
    xp = scores.__array_namespace__()  # NumPy's arrays stay off every device
    good = scores >= scores.max() - TIE * abs(scores.max())
    prices = xp.where(good, cost[: len(scores), None], np.inf).ravel()
    choice = prices.argmin() if xp is np else smallest(prices)[1]
    return choice % scores.shape[1], choice // scores.shape[1]


def lookahead(model: Comdp, q: np.ndarray, belief: np.ndarray) -> np.ndarray:
    """f64[sensors, actions]: the terms of L2 for one belief, in double precision."""
    probs, sensor = model.signals
    next_values = [
        np.bincount(sensor, (seen.T @ ((belief @ moves)[:, None] * q)).max(axis=1))
        for moves, seen in zip(
            model.by_action(model.transition), model.by_action(probs), strict=True
        )
    ]
    return belief @ model.reward - model.costs[:, None] + model.discount * np.transpose(next_values)
