import jax
import numpy as np
import pytest
from scipy.optimize import linprog, minimize
from sklearn.ensemble import GradientBoostingRegressor

from envs_jax.paths import Options
from hassle_jax.batch.fitters import kernel
from hassle_jax.batch.fitters.kernel import KernelProgram
from hassle_jax.batch.fitters.mart import Mart, export
from hassle_jax.batch.fitters.network import Network
from hassle_jax.batch.fitters.tree import Tree
from hassle_jax.batch.interface import Batch

# From the start, rows 0 (the best) and 1. From row 0's state, rows 2 (the best) and 3, which ends.
SMALL = Batch(
    features=np.array([[0.0, 0], [0, 4], [4, 0], [4, 4]]),
    reward=np.array([-1.0, 0, -1, 2]),
    ends=np.array([False, False, False, True]),
    value=np.array([5.0, 1, 6, 0]),
    best=np.array([0, 0, 2, 2]),
    parent=np.array([-1, -1, 0, 0]),
)


def values(value_fn, features):
    return np.asarray(jax.jit(type(value_fn).values)(value_fn, np.float32(features.T)))


def cloud(function, rows=600):
    """States in pairs, of which the one with the higher value is the best."""
    rng = np.random.default_rng(0)
    features = rng.uniform(-10, 10, (rows, 2)) + 100
    value = function(*(features - 100).T)
    best = np.repeat(value.reshape(-1, 2).argmax(axis=1) + np.arange(0, rows, 2), 2)
    parent = np.repeat(rng.integers(rows, size=rows // 2), 2)
    return Batch(features, np.zeros(rows), np.zeros(rows, bool), value, best, parent)


def test_the_errors_worked_by_hand():
    v = np.array([2.0, 3, 1, 99, 0])
    assert SMALL.gap.tolist() == [0, 3, 0, 3]
    assert SMALL.supervised().of(v).tolist() == [2 - 5, 3 - 1, 1 - 6]
    assert SMALL.bellman().of(v).tolist() == [-1 + 1 - 2]
    assert SMALL.advantage(0).of(v).tolist() == [(0 + 3) - (-1 + 2), 2 - (-1 + 1)]
    assert SMALL.leads().of(v).tolist() == [2 + 3, 2 + 3]
    assert SMALL.dominance(0.5).of(v).tolist() == [2 + 0.5 - 2]
    j = Tree(bellman=2, advantage=3).errors(SMALL)
    assert j.loss(j.of(v)) == 9 + 4 + 25 + 2 * 4 + 3 * (4 + 4)
    true = np.append(SMALL.value, 0)
    assert j.loss(j.of(true)) == 0
    assert Batch.join([SMALL, SMALL]).parent.tolist() == [-1, -1, 0, 0, -1, -1, 4, 4]


def test_a_leaf_minimises_j():
    batch, fitter = (
        cloud(lambda x, y: np.abs(x + 3) + y / 4),
        Tree(leaves=1, bellman=1, advantage=9),
    )
    j = fitter.errors(batch)

    def loss(v):
        return j.loss(j.of(np.pad(v, (0, 1))))

    least = minimize(lambda w: loss((batch.features - 100) @ w[:2] + w[2]), np.zeros(3)).fun
    assert loss(values(fitter.fit(batch, 0), batch.features)) == pytest.approx(least, rel=1e-4)


def test_hyperplanes_and_linear_leaves_fit_a_slanted_fold():
    batch = cloud(lambda x, y: np.abs(x + y))
    oblique, axes, flat = (
        np.mean(
            (values(Tree(leaves=4, candidates=40, **x).fit(batch, 0), batch.features) - batch.value)
            ** 2
        )
        for x in ({}, {"oblique": False}, {"linear": False})
    )
    assert oblique < 0.05
    assert 10 * oblique < min(axes, flat)


def test_a_forest_predicts_as_scikit_learn_does():
    batch = cloud(lambda x, y: np.sin(x) * y)
    model = GradientBoostingRegressor(n_estimators=9, max_depth=4, min_samples_leaf=60, init="zero")
    model.fit(batch.features, batch.value)
    expected = model.predict(batch.features + 0.3)
    np.testing.assert_allclose(values(export(model), batch.features + 0.3), expected, atol=1e-5)


@pytest.mark.parametrize("fitter", [Mart(), Network(), KernelProgram(form="supervised", width=10)])
def test_supervised_fitters_follow_a_hill(fitter):
    batch = cloud(lambda x, y: 10 * np.exp(-(x**2 + y**2) / 60) - 300)
    errors = values(fitter.fit(batch, 0), batch.features) - batch.value
    assert np.abs(errors[batch.on_path]).mean() < 0.15 * batch.value.std()


@pytest.mark.parametrize("form", ["bellman", "advantage", "pairs"])
def test_a_program_s_greedy_policy_takes_the_best_actions(form):
    value_fn = KernelProgram(form=form, width=8).fit(SMALL, 0)
    options = Options(SMALL.features.T, SMALL.reward, SMALL.ends, np.ones(4, bool))
    scores = jax.jit(type(value_fn).scores)(value_fn, options)
    assert min(scores[0] - scores[1], scores[2] - scores[3]) >= 0.0999


def test_the_dual_gives_the_optimum_of_the_stated_program():
    rng = np.random.default_rng(0)
    rows, offset, one_sided = rng.normal(size=(30, 8)), rng.normal(size=30), np.arange(30) > 4
    slack = -np.eye(30)
    matrix = np.block([[rows, slack], [-rows[:5], slack[:5]]])
    primal = linprog([1] * 8 + [3] * 30, matrix, np.append(-offset, offset[:5]))
    np.testing.assert_allclose(kernel.solve(rows, offset, one_sided, 3), primal.x[:8], atol=1e-7)


def test_a_solver_s_wrong_answer_is_caught(monkeypatch):
    def wrong(*arguments, **options):
        done = linprog(*arguments, **options)
        done.ineqlin.marginals *= 0.5
        return done

    monkeypatch.setattr(kernel, "linprog", wrong)
    with pytest.raises(ValueError, match="was not solved"):
        KernelProgram(width=8).fit(SMALL, 0)
