import json
from itertools import product
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest

import hassle_jax
from envs_jax.interface import Outcome
from envs_jax.sensing.cases import Cases, Column
from envs_jax.sensing.diagnosis import STOP, View
from envs_jax.sensing.prices import Price
from envs_jax.sensing.probabilities import Counts
from envs_jax.sensing.units import pump, random_unit
from hassle_jax.sensing.diagnosis import bins, exact, steps
from hassle_jax.sensing.diagnosis.held_out import Study
from hassle_jax.sensing.diagnosis.rbf import Basis, RbfSettings, Sarsa, Weights, smoothed
from hassle_jax.sensing.diagnosis.strategies import Solver

SHARED = Path(__file__).parents[3] / "shared" / "data" / "diagnosis"


def by_recursion(problem, belief, tests, repairs):
    model, n = problem.model, len(problem.full) - len(problem.model.repairs)
    options = [(belief @ problem.loss).min()]
    for i in tests:
        joint = [x * belief for x in model.likelihood[i] if (x * belief).any()]
        later = (x.sum() * by_recursion(problem, x / x.sum(), tests - {i}, repairs) for x in joint)
        options.append(problem.full[i] + sum(later))
    for i in repairs:
        later = by_recursion(problem, belief @ model.repairs[i], set(range(n)), repairs - {i})
        options.append(problem.full[n + i] + later)
    return min(options)


@pytest.mark.parametrize("seed", [None, *range(5)])
def test_the_exact_solver_agrees_with_recursion(seed):
    unit, tests, repairs = (
        (pump(), {0, 1}, {0, 1}) if seed is None else (random_unit(seed, 4), {0, 1, 2, 3}, set())
    )
    best = by_recursion(unit.problem, unit.problem.model.prior, tests, repairs)
    assert hassle_jax.troubleshoot(unit).expected_cost() == pytest.approx(best, rel=1e-5)
    assert hassle_jax.troubleshoot(unit, "greedy").expected_cost() >= best * (1 - 1e-5)


def test_a_repair_is_checked_by_testing_again():
    strategy = hassle_jax.troubleshoot(pump())
    assert strategy.next([]) == ("action", "new seal")
    assert strategy.next([None]) == ("action", "trial run")
    assert strategy.next([None, "passes"]) == ("diagnosis", "ship")


def test_counts_by_hand():
    results = np.array([[0, 0], [0, 1], [0, 1], [0, 3], [1, 2], [1, 2]])  # 3 is no result
    counts = Counts.fit(results, np.array([0, 1, 1, 1, 0, 0]), 4, 1 - np.eye(2), 40)
    counts = jax.device_put(counts._replace(prior=np.ones(2, np.float32)))
    state = counts.after(counts.start(), 0, 0)
    probs, beliefs = counts.outcomes(state, 1)
    np.testing.assert_allclose(counts.belief(state)[0], [2 / 6, 4 / 6], rtol=1e-6)
    np.testing.assert_allclose(probs, [3 / 4 * 2 / 5, 3 / 4 * 3 / 5, 0, 1 / 4], rtol=1e-6)
    np.testing.assert_allclose(beliefs[:, 0], [2 / 3, 1 / 4, 1 / 2, 2 / 6], rtol=1e-6)


def test_cuts_go_where_the_class_changes():
    values = np.arange(100.0)
    assert bins.fit(Column("x", values, []), (values > 16) * 1, 3).names == ["up to 16", "above 16"]
    assert bins.fit(Column("x", values, []), np.arange(100) % 2, 4).cuts.tolist() == [24, 49, 74]


def test_only_lookahead_pays_for_two_tests_that_tell_nothing_alone():
    table = pd.DataFrame(list(product([0, 1], repeat=3)) * 30, columns=["a", "b", "c"])
    table["y"] = table.a ^ table.b
    costs = {"a": (5, 1, "g"), "b": (5, 2, "g"), "c": 1}
    found = hassle_jax.diagnose(
        table, "y", costs, misdiagnosis=100, method=["auto", "greedy"], splits=3
    )
    figures = {name: x["cost"] for name, x in found.figures()["held_out"].items()}
    assert (figures["exact"], figures["nothing"], figures["everything"]) == (6, 50, 7)
    assert figures["greedy"] > 6
    assert found.next({}) == ("action", "b")
    assert found.next({"A": 1, "b": "0"}) == ("diagnosis", "1")


@pytest.mark.parametrize("chances", ["counts", "naive-bayes"])
def test_nothing_is_fitted_on_held_out_rows(chances):
    rng = np.random.default_rng(0)

    def study(values, labels):
        tests = [
            Column("x", values[0], []),
            Column("w", values[1].round(), list("abcdefghijklmnop")),
        ]
        return Study(
            Cases(tests, labels, ["0", "1"], [], 0), [Price(1, 1, "")] * 2, 1 - np.eye(2), 3
        )

    values, labels = rng.uniform(0, 15, (2, 300)), rng.integers(2, size=300)
    (train,) = study(values, labels).splits(1, 0)
    assert all(abs(train[labels == k].mean() - 2 / 3) < 0.01 for k in (0, 1))
    other = study(np.where(train, values, 15 - values / 9), np.where(train, labels, 1))
    first, second = (x.fit(train, chances) for x in (study(values, labels), other))
    np.testing.assert_equal(*(jax.tree.leaves(x[:3]) for x in (first, second)))


def test_a_sarsa_step_follows_the_gradient_of_the_report_s_formula():
    rng = np.random.default_rng(0)
    done, centres = rng.integers(2, size=(3, 2)), rng.dirichlet([2, 2], 3)
    agent = Sarsa(
        RbfSettings(centres=3, epsilon=0, alpha=0.5, alpha_c=0.25), Basis.at(done, centres, 10)
    )
    x = Weights(*(np.float32(rng.normal(size=shape) / 3) for shape in [(2, 3), 3, 3]))
    b, m = np.float32([0.3, 0.7]), np.array([True, False])

    def phi(x):
        kl = (smoothed(b) * np.log(smoothed(b) / smoothed(centres))).sum(axis=1)
        return jax.numpy.exp(
            -jax.numpy.exp(x.log_c1) * (done != m).sum(axis=1) - jax.numpy.exp(x.log_c2) * kl
        )

    q, gradient = jax.value_and_grad(lambda x: x.w[1] @ phi(x))(x)
    view = View(m, b, np.float32([1, 2]), ~m, np.float32(99), np.int32(0))
    carry = agent.init(None)[1]._replace(weights=x, view=view)
    carry = agent.begin_option(None, carry, np.float32(0), None)
    carry = carry._replace(trace=x)
    last = view._replace(useful=m & False, risk=np.float32(4))
    new, *_ = agent.learn(carry, carry.action, Outcome(last, -2, False, False, False), carry.noise)
    assert (carry.action, new.action) == (1, STOP)
    gradient = gradient._replace(w=gradient.w / (phi(x) @ phi(x) + 0.1))
    for ours, old, slope, rate in zip(new.weights, x, gradient, [0.5, 0.25, 0.25], strict=True):
        wanted = old + rate * ((-2 - 4) / 10 - q) * (0.5 * old + slope)
        np.testing.assert_allclose(ours, wanted, rtol=1e-4, atol=1e-6)


def test_the_radial_basis_comes_near_the_exact_cost():
    problems = [random_unit(seed).problem for seed in range(100, 106)]
    policies = Solver.choose(None, 0, "auto", None, False).policies("rbf", problems)
    best = [exact.expected_cost(x, exact.solve(x)) for x in problems]
    ratios = np.divide(list(map(exact.expected_cost, problems, policies)), best)
    assert 1 - 1e-5 <= ratios.min() <= ratios.mean() < 1.03
    assert ratios.mean() < np.mean(
        [exact.expected_cost(x, steps.greedy(x)) for x in problems] / np.array(best)
    )


@pytest.mark.parametrize(
    "settings",
    [
        {"rbf.alpha": 5, "rbf.steps": 10_000},  # NaN
        {"rbf.alpha": 5, "rbf.steps": 1000},  # large, but finite
        {"rbf.alpha_c": 1e9, "rbf.steps": 1000},
    ],
)
def test_divergence_is_an_error(settings):
    with pytest.raises(hassle_jax.InputError, match=r"diverged.* Lower rbf\.alpha"):
        hassle_jax.troubleshoot(pump(), "rbf", settings=settings, progress=False)


def test_settings_that_go_unused_are_named():
    settings, table = {"rbf.steps": 9}, pd.DataFrame({"a": [0, 1] * 9, "y": [0, 1] * 9})
    with pytest.raises(hassle_jax.InputError, match=r"Only the method rbf uses rbf\.steps"):
        hassle_jax.diagnose(table, "y", {"a": 1}, method=["exact", "greedy"], settings=settings)
    found = hassle_jax.diagnose(table, "y", {"a": 1}, settings=settings, splits=2)
    assert "auto chose the method exact and not rbf: rbf.steps" in found.text()
    with pytest.warns(UserWarning, match=r"Not used.*rbf\.steps"):
        hassle_jax.troubleshoot(pump(), settings=settings)


def test_every_method_keeps_to_the_device(monkeypatch):
    seen = []

    def policy(states):
        seen.append(jax.default_device.value)
        return np.full(len(states), STOP)

    def solve(problem):
        seen.append(jax.default_device.value)
        return policy

    monkeypatch.setattr(exact, "solve", solve)
    strategy = hassle_jax.troubleshoot(pump(), "exact", device="cpu")
    strategy.tree(), strategy.next(), strategy.expected_cost()
    assert set(seen) == {jax.devices("cpu")[0]}


def test_a_large_problem_is_refused():
    with pytest.raises(hassle_jax.InputError, match="too large"):
        exact.solve(random_unit(0).problem, most=1000)


@pytest.mark.once
@pytest.mark.skipif(not SHARED.is_dir(), reason="the heart table is absent")
def test_the_heart_table(cli):
    files = f"{SHARED}/heart/processed.cleveland.data --costs {SHARED}/heart/heart-disease.expense"
    files += " --misdiagnosis 1000"
    found = json.loads(
        cli(f"diagnose {files} --label 14 --threshold 1 --method greedy --splits 4 --json").stdout
    )
    costs = {name: x["cost"] for name, x in found["held_out"].items()}
    assert (found["rows"], len(found["tests"])) == (303, 13)
    assert found["held_out"]["everything"]["test_cost"] == pytest.approx(323.97)
    assert costs["greedy"] < 0.75 * min(costs["everything"], costs["nothing"])
