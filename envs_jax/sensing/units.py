"""A unit under test whose faults, tests and repairs are known, and two such units."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from envs_jax._config.errors import InputError
from envs_jax.sensing.diagnosis import Names, Problem
from envs_jax.sensing.prices import as_prices, require_costs
from envs_jax.sensing.probabilities import NaiveBayes

MAX_RESULTS, MAX_REPAIRS = 100, 8


class Unit(NamedTuple):
    """Make one with `build`."""

    problem: Problem
    names: Names

    @staticmethod
    def build(
        conditions: Mapping[str, float],
        tests: Mapping[str, tuple[Any, Mapping[str, Sequence[float]]]],
        decisions: Mapping[str, Sequence[float]],
        repairs: Mapping[str, tuple[float, Any]] | None = None,
    ) -> "Unit":
        """States a problem of diagnosis and repair. Lists follow the order of the conditions.

        Args:
            conditions: The probability of each at the start.
            tests: Each one's cost, and each result's probabilities under the conditions. A cost
                may be `(cost, discounted, group)`.
            decisions: What ends the work, each with its costs under the conditions.
            repairs: Each one's cost, and a matrix of probabilities from conditions to conditions. A
                repair is done at most once, and after it every test can be done again.
        """
        k, repairs = len(conditions), repairs or {}
        if set(tests) & set(repairs) or len(repairs) > MAX_REPAIRS:
            raise InputError(f"Repairs need names of their own, and may be {MAX_REPAIRS} at most.")
        prices = as_prices({name: cost for name, (cost, _) in {**tests, **repairs}.items()})
        results = [list(x) for _, x in tests.values()] + [[]] * len(repairs)
        if (most := max(map(len, results))) > MAX_RESULTS:
            raise InputError(f"A test may have {MAX_RESULTS} results at most.")
        likelihood = np.zeros((len(prices), most + 1, k))
        likelihood[len(tests) :, -1] = 1
        for i, (name, (_, table)) in enumerate(tests.items()):
            likelihood[i, : len(table)] = _probabilities(
                name, list(table.values()), (len(table), k), 0
            )
        changes = [_probabilities(name, x, (k, k), 1) for name, (_, x) in repairs.items()]
        prior = _probabilities("conditions", list(conditions.values()), (k,), 0)
        if not decisions or any(len(x) != k for x in decisions.values()):
            raise InputError(f"There should be decisions, each with {k} costs.")
        loss = require_costs(list(decisions.values()), "A decision's cost").T
        model = NaiveBayes._make(
            map(np.float32, (prior, likelihood, np.reshape(changes, (-1, k, k))))
        )
        names = Names(list(prices), results, list(conditions), list(decisions))
        return Unit(Problem.of(model, list(prices.values()), loss), names)


def pump(repairable: bool = True) -> Unit:
    """A pump has come back with a complaint. Its seal or its motor may be bad, or neither."""
    reseal, rewind = [[1, 0, 0], [0.8, 0.2, 0], [0, 0, 1]], [[1, 0, 0], [0, 1, 0], [1, 0, 0]]
    return Unit.build(
        conditions={"sound": 0.2, "bad seal": 0.5, "bad motor": 0.3},
        tests={
            "trial run": (4, {"passes": [1, 0.02, 0.02], "fails": [0, 0.98, 0.98]}),
            "winding check": (25, {"normal": [0.95, 0.95, 0.05], "low": [0.05, 0.05, 0.95]}),
        },
        decisions={"ship": [0, 400, 400], "scrap": [150, 150, 150]},
        repairs={"new seal": (10, reseal), "new motor": (80, rewind)} if repairable else None,
    )


def random_unit(seed: int, tests: int = 6, classes: int = 3) -> Unit:
    """Tests have two results and cost from 1 to 10. A wrong diagnosis costs from 50 to 150."""
    rng, names = np.random.default_rng(seed), [f"class {k}" for k in range(classes)]
    probs, cost = rng.uniform(0.05, 0.95, (tests, classes)), rng.uniform(1, 10, tests)
    loss = rng.uniform(50, 150, (classes, classes)) * (1 - np.eye(classes))
    return Unit.build(
        dict(zip(names, rng.dirichlet([5] * classes), strict=True)),
        {f"test {i}": (cost[i], {"no": 1 - p, "yes": p}) for i, p in enumerate(probs)},
        dict(zip(names, loss, strict=True)),
    )


def _probabilities(name: str, values: Any, shape: tuple[int, ...], axis: int) -> np.ndarray:
    problem = InputError(
        f"The probabilities of {name} should have the shape {shape}, "
        f"and add up to 1 along axis {axis}."
    )
    try:
        table = np.array(values, float).reshape(shape)
    except ValueError:
        raise problem from None
    if not (table >= 0).all() or not np.allclose(table.sum(axis), 1, atol=1e-3):
        raise problem
    return table / table.sum(axis, keepdims=True)
