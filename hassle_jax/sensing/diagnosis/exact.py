"""Dynamic programming over the states that can be reached, level by level."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np

from envs_jax._config.errors import InputError
from envs_jax.sensing.diagnosis import STOP, Problem, View
from hassle_jax.sensing.diagnosis.steps import Policy, after, cheapest, greedy, lookahead

MAX_WORK = 5 * 10**7  # states, times actions and results


class TooLarge(InputError):
    pass


class Level(NamedTuple):
    """The states after so many actions, and the edges to the next level."""

    keys: np.ndarray  # u64[states], ascending
    view: View
    choice: np.ndarray  # i64[edges], state * actions + action
    probs: np.ndarray  # f32[edges]
    child: np.ndarray  # i64[edges]

    def costs(self, below: np.ndarray) -> np.ndarray:
        """f64[states, actions], given the values of the next level."""
        cost = self.view.cost
        return cost + np.bincount(self.choice, self.probs * below[self.child], cost.size).reshape(
            cost.shape
        )


def solve(problem: Problem, most: int = MAX_WORK) -> Policy:
    """The optimal policy. In a state that the probabilities rule out, it is greedy."""
    keys, view, costs = _backwards(_unfold(problem, None, most), cheapest)
    order, otherwise = np.argsort(keys), greedy(problem)
    known, planned = keys[order], cheapest(view, costs)[order]

    def choose(states: np.ndarray) -> np.ndarray:
        near = np.minimum(np.searchsorted(known, wanted := _keys(states)), len(known) - 1)
        found = known[near] == wanted
        return planned[near] if found.all() else np.where(found, planned[near], otherwise(states))

    return choose


def optimal_costs(problem: Problem) -> tuple[View, np.ndarray]:
    """Every state, the start first, and -Q* of its useful actions."""
    return _backwards(_unfold(problem, None, MAX_WORK), cheapest)[1:]


def expected_cost(problem: Problem, policy: Policy) -> float:
    """Exact, under the problem's own probabilities."""

    def taken(view: View, costs: np.ndarray) -> np.ndarray:
        return np.where(view.useful.any(axis=1), view.useful.argmax(axis=1), STOP)

    _, view, costs = _backwards(_unfold(problem, policy, MAX_WORK), taken)
    return float(_values(view, costs, taken(view, costs))[0])


def _backwards(
    levels: list[Level], choose: Callable[[View, np.ndarray], np.ndarray]
) -> tuple[np.ndarray, View, np.ndarray]:
    """The keys, views and costs of all states."""
    values, found = np.zeros(0), []
    for level in reversed(levels):
        costs = level.costs(values)
        values = _values(level.view, costs, choose(level.view, costs))
        found.append((level.keys, level.view, costs))
    return jax.tree.map(lambda *x: np.concatenate(x), *reversed(found))


def _values(view: View, costs: np.ndarray, actions: np.ndarray) -> np.ndarray:
    return np.where(actions == STOP, view.risk, costs[np.arange(len(costs)), actions])


def _unfold(problem: Problem, policy: Policy | None, most: int) -> list[Level]:
    """With a policy, only its action counts as useful."""
    levels, states = [], problem.model.start()[None]
    n, results = lookahead(problem, states)[1].shape[1:]
    while len(states):
        if (most := most - len(states) * n * results) < 0:
            raise TooLarge(
                "This problem is too large to solve exactly. Use greedy or rbf, or fewer tests."
            )
        view, probs, _ = lookahead(problem, states)
        if policy:
            view = view._replace(useful=policy(states)[:, None] == np.arange(n))
        edges = state, action, result = np.nonzero(view.useful[..., None] & (probs > 0))
        children = after(problem, states[state], action, result)
        _, first, child = np.unique(_keys(children), return_index=True, return_inverse=True)
        levels.append(Level(_keys(states), view, state * n + action, probs[edges], child))
        states = children[first]
    return levels


def _keys(states: np.ndarray) -> np.ndarray:
    """Random 64-bit sums. Two of a million states share one with a probability below 1e-5."""
    factors = np.random.default_rng(0).integers(2**64, size=states.shape[1], dtype=np.uint64)
    return np.einsum("ij,j->i", states.view(np.uint8), factors)
