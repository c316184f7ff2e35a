import csv
import json
from dataclasses import replace
from functools import cache
from pathlib import Path

import jax
import numpy as np
import pytest

import hassle_jax
from envs_jax.sensing import Comdp, examples, parse_pomdp, read_pomdp
from hassle_jax.run.placement import Placement
from hassle_jax.sensing.comdp import values
from hassle_jax.sensing.comdp.dense_beliefs import DenseBeliefs
from hassle_jax.sensing.comdp.policy import lookahead
from hassle_jax.sensing.comdp.rollouts import Rollouts
from hassle_jax.sensing.comdp.sparse_beliefs import SparseBeliefs

SHARED = Path(__file__).parents[3] / "shared" / "data" / "pomdp"


def solve(model, method):
    with jax.enable_x64(True):
        return values.METHODS[method](model)


def random_model(seed, discount=0.3):
    """Also its dense tables: T[a,s,t], O[m,a,t,o] with readings and observations paired, R, c."""
    rng = np.random.default_rng(seed)
    t, free, paid = (
        rng.dirichlet([0.3] * n, size) for n, size in [(3, (2, 3)), (2, (2, 3)), (2, 3)]
    )
    t, free, paid = (0.99 * x + 0.01 / x.shape[-1] for x in (t, free, paid))
    reward, cost = rng.normal(size=(3, 2)), rng.uniform(0, 0.02)
    model = Comdp.build(
        t, free, reward, discount, start=rng.dirichlet([1] * 3), sensors={"eye": (cost, paid)}
    )
    both = [(free[..., None] * x[:, None]).reshape(2, 3, 4) for x in (np.full((3, 2), 0.5), paid)]
    return model, (t, np.array(both), reward, np.array([0, cost]))


def two_steps(tables, discount, beliefs, q):
    t, o, reward, cost = tables
    ahead = np.einsum("bs,ast,mato,tx->bmaox", beliefs, t, o, q).max(axis=-1).sum(axis=-1)
    return (beliefs @ reward)[:, None] - cost[:, None] + discount * ahead


def optimum(tables, discount, beliefs, depth):
    """Of `depth` steps, by trying everything. Beliefs are not normalised."""
    t, o, reward, cost = tables
    now = (beliefs @ reward)[:, None] - cost[:, None] * beliefs.sum(axis=1)[:, None, None]
    if depth > 1:
        after = np.einsum("bs,ast,mato->bmaot", beliefs, t, o)
        later = optimum(tables, discount, after.reshape(-1, 3), depth - 1)
        now = now + discount * later.reshape(after.shape[:-1]).sum(axis=-1)
    return now.max(axis=(1, 2))


@pytest.mark.parametrize("seed", range(12))
def test_the_bounds_are_in_order_and_solve_their_equations(seed):
    (model, tables), g = random_model(seed), 0.3
    (t, _, reward, _), b = tables, model.start
    q_mdp, q_even = (solve(model, x).q for x in ("mdp", "even"))
    v2 = two_steps(tables, g, np.eye(3), q_even).max(axis=(1, 2))
    np.testing.assert_allclose(q_mdp, reward + g * (t @ q_mdp.max(axis=1)).T, atol=1e-9)
    np.testing.assert_allclose(q_even, reward + g * (t @ v2).T, atol=1e-9)
    l2 = lookahead(model, q_even, b)
    np.testing.assert_allclose(l2, two_steps(tables, g, b[None], q_even)[0])
    least = optimum(tables, g, b[None], 5)[0] + g**5 * reward.min() / (1 - g)
    for chain in [least, l2.max(), b @ v2, b @ q_mdp.max(axis=1)], [l2.max(), (b @ q_mdp).max()]:
        assert np.diff(chain).min() > -1e-9


@pytest.mark.parametrize("seed", range(6))
def test_the_chain_charges_the_original_rewards(seed):
    model, tables = random_model(seed, 0.9)
    (t, _, reward, cost), found = tables, solve(model, "chain")
    charge, history = np.zeros((3, 2)), []
    for _ in range(found.links):
        q = np.zeros((3, 2))
        for _ in range(400):
            q = reward - charge + 0.9 * (t @ q.max(axis=1)).T
        history.append(q)
        charge = cost[two_steps(tables, 0.9, np.eye(3), q).argmax(axis=1)]
    assert any(np.allclose(found.q, q) for q in history[-found.period :])


def test_with_free_sight_the_even_mdp_is_the_mdp():
    model = parse_pomdp(examples.skier(price=0))
    np.testing.assert_allclose(solve(model, "even").q, solve(model, "mdp").q, atol=1e-8)


@pytest.mark.once
@pytest.mark.skipif(not SHARED.is_dir(), reason="Cassandra's files are absent")
def test_the_bounds_of_the_public_files():
    for row in csv.DictReader((SHARED / "reference.csv").read_text().splitlines()):
        model = read_pomdp(SHARED / f"{row['file']}.pomdp")
        for kind in "states", "actions", "observations":
            assert len(getattr(model, kind)) == int(row[kind])
        if model.discount < 1:
            qmdp = (model.start @ solve(model, "mdp").q).max()
            l2 = lookahead(model, solve(model, "even").q, model.start).max()
            wanted = row["qmdp_bound_at_start"], row["even_mdp_lookahead_bound_at_start"]
            assert [qmdp, l2] == pytest.approx(list(map(float, wanted)), abs=5.1e-5)


@pytest.mark.once
@pytest.mark.parametrize(("method", "lead"), [("mdp", 2), ("even", 3)])
def test_the_tiger_s_return_is_that_of_its_rule(method, lead):
    """Both open a door once one side has been heard `lead` times more than the other."""
    found, n = hassle_jax.plan(examples.tiger(), method, episodes=4000), 2 * lead + 1
    belief = found.model.start
    for _ in range(lead):
        assert found.act(belief) == ("listen", "none")
        belief = found.model.update(belief, "listen", "left")
    assert found.act(belief) == ("open-right", "none")
    moves, reward = 0.85 * np.eye(n, k=1) + 0.15 * np.eye(n, k=-1), [-100, *[-1] * (n - 2), 10]
    moves[[0, -1]] = np.eye(n)[lead]
    value, low, high, _ = found.mean_return
    exact = np.linalg.solve(np.eye(n) - 0.95 * moves, reward)[lead]
    assert abs(value - exact) < high - low < 0.4


@pytest.mark.once
@pytest.mark.parametrize("method", ["mdp", "even"])
@pytest.mark.parametrize(
    ("reward", "discount", "bound", "earned"),
    [
        ([[0, 1], [-5, -5]], 1, 1, 0),  # a loan is not worth taking, and waiting is free
        ([[0, 0], [10, 10]], 1, 10, 10),  # waiting ties with going on
        ([[-1, -5000], [-1, -1]], 1, -5001, -5001),
        ([[2, 3], [0, 0]], 0, 3, 3),
        ([[1, 0], [0, 0]], 0.9999, 10_000, 10_000),
    ],
)
def test_extreme_discounts(method, reward, discount, bound, earned):
    wait, go = np.eye(3)[[0, 2, 2]], np.eye(3)[[1, 2, 2]]
    model = Comdp.build([wait, go], [np.eye(3)] * 2, [*reward, [0, 0]], discount, start=[1, 0, 0])
    found = hassle_jax.plan(model, method, episodes=2)
    assert (found.bound, found.returns[0]) == pytest.approx((bound, earned), rel=1e-6)


@pytest.mark.once
@pytest.mark.parametrize("method", ["mdp", "even"])
def test_a_long_corridor_whose_first_action_leads_back(method):
    n = 400
    back, on = (np.eye(n)[[*np.clip(np.arange(n - 1) + x, 0, n), n - 1]] for x in (-1, 1))
    model = Comdp.build([back, on], [np.eye(n)] * 2, [[-1, -1]] * (n - 1) + [[0, 0]], 1)
    np.testing.assert_allclose(solve(model, method).q.max(axis=1), np.arange(n) - n + 1, atol=1e-6)


@cache
def terrain():
    """The last state's long column overflows a padded matrix."""
    model = replace(parse_pomdp(examples.terrain(7, seed=3)), discount=0.95)
    return model, solve(model, "even").q


@pytest.mark.parametrize("looks", [True, False])
def test_both_ways_of_tracking_give_the_same_episodes(looks):
    model, q = terrain()
    rollouts = Rollouts(model, q, looks, 60, 0.95, 5, Placement.choose())
    sparse, dense = (
        rollouts.simulate(x, 40)
        for x in (SparseBeliefs.build(model, q), DenseBeliefs.build(model, q, 16))
    )
    assert (
        np.isclose(sparse.returns, dense.returns, rtol=1e-4).mean() >= 0.9
    )  # near ties may differ
    assert (sparse.sensor_steps.sum() > 0) == looks


def test_rollouts_match_a_plain_simulation_of_true_rewards():
    model, (t, o, reward, cost) = random_model(4, 0.6)
    found = hassle_jax.plan(model, episodes=20_000)
    rng, n = np.random.default_rng(0), 20_000

    def draw(probs):
        return (probs.cumsum(axis=1) < rng.random((n, 1))).sum(axis=1)

    belief, total = np.tile(model.start, (n, 1)), 0
    state = draw(belief)
    for step in range(found.horizon):
        m, a = np.divmod(
            two_steps((t, o, reward, cost), 0.6, belief, found.q).reshape(n, -1).argmax(axis=1), 2
        )
        total += 0.6**step * (reward[state, a] - cost[m])
        state = draw(t[a, state])
        belief = np.einsum("bs,bst,bt->bt", belief, t[a], o[m, a, :, draw(o[m, a, state])])
        belief /= belief.sum(axis=1, keepdims=True)
    assert found.returns.mean() == pytest.approx(total.mean(), abs=4 * total.std() / n**0.5)
    assert found.returns.std() < total.std()


@pytest.mark.once
def test_the_command(cli):
    Path("ski.pomdp").write_text(examples.skier(price=7))
    found = {
        x: json.loads(cli(f"plan ski.pomdp --method {x} --json").stdout) for x in values.METHODS
    }
    assert found["mdp"]["looks"] == 0 < found["even"]["looks"]
    assert found["mdp"]["mean_return"] < found["even"]["mean_return"] < -60
    assert (found["chain"]["mean_return"], found["chain"]["bound"]) == (-50, None)
    assert found["mdp"]["bound"] == pytest.approx(-(1 - 0.99**11) / 0.01)
    assert json.loads(cli("plan ski.pomdp --discount 1 --method mdp --json").stdout)[
        "bound"
    ] == pytest.approx(-11)

    Path("loop.pomdp").write_text(
        "discount: 1 states: 1 actions: 1 observations: 1 T: 0 1 O: 0 1 R: 0:0 1"
    )
    for arguments, message in {
        "loop.pomdp": "Give --discount",
        "loop.pomdp --method chain": "sensor: look 0.5",
        "ski.pomdp --episodes 1": "episodes = 1",
        "none.pomdp": "Cannot read",
    }.items():
        result = cli(f"plan {arguments}")
        assert (result.exit_code, message in result.stderr) == (2, True)
