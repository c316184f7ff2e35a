"""Fits a problem to some rows of a table, and measures policies on the others."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from envs_jax.sensing.cases import Cases
from envs_jax.sensing.diagnosis import STOP, Names, ProbabilityModel, Problem
from envs_jax.sensing.prices import Price
from envs_jax.sensing.probabilities import Counts, NaiveBayes
from hassle_jax.sensing.diagnosis import bins
from hassle_jax.sensing.diagnosis.steps import Policy, observed, views

ESTIMATORS: dict[str, Callable[..., ProbabilityModel]] = {
    "counts": Counts.fit,
    "naive-bayes": NaiveBayes.fit,
}


class Score(NamedTuple):
    """Means over rows."""

    cost: float
    test_cost: float
    tests: float
    error_rate: float


class Fit(NamedTuple):
    problem: Problem
    names: Names
    bins: list[bins.Bins]
    results: np.ndarray  # i64[held-out rows, tests]
    labels: np.ndarray  # i64[held-out rows]

    def score(self, policy: Policy) -> Score:
        """Rows in one state share the work."""
        problem, rows = self.problem, np.arange(len(self.labels))
        states, at = problem.model.start()[None], 0 * rows
        paid, tests, diagnosed = np.zeros(len(rows)), 0 * rows, 0 * rows
        while len(rows):
            view, action = views(problem, states), policy(states)
            diagnosed[rows], going = view.diagnosis[at], action[at] != STOP
            rows, at = rows[going], at[going]
            paid[rows] += view.cost[at, action[at]]
            tests[rows] += 1
            result = self.results[rows, action[at]]
            _, first, child = np.unique(at * 128 + result, return_index=True, return_inverse=True)
            if len(rows):
                states = observed(problem, states[at[first]], action[at[first]], result[first])
                at = child
        losses = np.asarray(problem.loss, float)[self.labels, diagnosed]
        wrong = diagnosed != self.labels
        return Score(*(float(x.mean()) for x in (paid + losses, paid, tests, wrong)))

    def nothing(self, states: np.ndarray) -> np.ndarray:
        return np.full(len(states), STOP)

    def everything(self, states: np.ndarray) -> np.ndarray:
        """In the cheapest order: a group's first test forgoes its discount."""
        order = np.argsort(self.problem.full - self.problem.discounted, kind="stable")
        done = views(self.problem, states).done[:, order]
        return np.where(done.all(axis=1), STOP, order[done.argmin(axis=1)])


class Study(NamedTuple):
    cases: Cases
    prices: Sequence[Price]
    loss: np.ndarray
    bins: int

    def fit(self, train: np.ndarray, estimator: str) -> Fit:
        """`train` is bool[rows]. The other rows only decide the sizes of arrays."""
        tests, labels, classes = self.cases[:3]
        found = [
            bins.fit(x._replace(values=x.values[train]), labels[train], self.bins) for x in tests
        ]
        results = np.stack([b.results(x.values) for b, x in zip(found, tests, strict=True)], axis=1)
        width = max(bins.most_results(x, self.bins) for x in tests) + 1
        model = ESTIMATORS[estimator](
            results[train] % width, labels[train], width, self.loss, len(labels)
        )
        names = Names([x.name for x in tests], [x.names for x in found], classes, classes)
        return Fit(
            Problem.of(model, self.prices, self.loss),
            names,
            found,
            results[~train],
            labels[~train],
        )

    def splits(self, count: int, seed: int) -> list[np.ndarray]:
        """Each holds out a random third of every class."""
        rng, labels, found = np.random.default_rng(seed), self.cases.labels, []
        for _ in range(count):
            rank = np.argsort(np.lexsort([rng.random(len(labels)), labels]))
            found.append((rank + rng.integers(3)) % 3 > 0)
        return found
