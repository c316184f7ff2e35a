"""The baseline for planning, rollouts and wafers: vectorised NumPy and SciPy, at our precisions."""

import numpy as np
from scipy import sparse

from envs_jax.finite.mdp import converge
from hassle_jax.sensing.comdp.policy import NEGLIGIBLE, by_state
from hassle_jax.sensing.comdp.values import MAX_LINKS, TIE


def solve(model, method):
    """Value iteration. Returns Q as [states, actions]."""
    (n, actions), reward = model.reward.shape, model.reward.T.copy()
    onward = model.discount * sparse.vstack(model.by_action(model.transition), format="csr")

    def q_of(values, reward=reward):
        return reward + (onward @ values).reshape(actions, n)

    def mdp(reward, values):
        return converge(lambda v: q_of(v, reward).T, values).T

    if method == "mdp":
        return mdp(reward, np.zeros(n)).T
    lookahead = _lookahead(model, onward.tocoo())
    if method == "even":
        values = converge(lambda v: lookahead(q_of(v)).reshape(-1, n).T, np.zeros(n))
        return q_of(values.max(axis=1)).T
    solved, seen, costs = (
        [mdp(reward, np.zeros(n))],
        {bytes(reward.nbytes): 0},
        model.costs[:, None, None],
    )
    while len(solved) < MAX_LINKS:
        scores = lookahead(q := solved[-1])
        charge = np.where(scores >= scores.max(axis=0) - TIE * abs(q).max(), costs, np.inf).min(
            axis=0
        )
        if (first := seen.setdefault(charge.tobytes(), len(solved))) < len(solved):
            return min(solved[first:], key=lambda q: (q @ model.start).max()).T
        solved.append(mdp(reward - charge, q.max(axis=0)))
    return solved[-1].T


def _lookahead(model, moves):
    (probs, sensor), (n, actions) = model.signals, model.reward.shape
    seen = probs[moves.col * actions + moves.row // n].tocoo()
    keys = moves.row[seen.row].astype(np.int64) * len(sensor) + seen.col
    keys, branch = np.unique(keys, return_inverse=True)
    terms = sparse.csr_array(
        (moves.data[seen.row] * seen.data, (branch, moves.col[seen.row])), (len(keys), n)
    )
    choice = sensor[keys % len(sensor)] * actions * n + keys // len(sensor)
    now = model.reward.T - model.costs[:, None, None]

    def lookahead(q):
        best = np.maximum.reduce([terms @ x for x in q])
        return now + np.bincount(choice, best, now.size).reshape(now.shape)

    return lookahead


def rollouts(model, q, episodes, horizon, dense):
    """The two-step lookahead. Beliefs are a dense matrix if `dense`, and otherwise a sparse one."""
    step, rng = (_dense if dense else _sparse)(model, q), np.random.default_rng(0)
    table, (probs, sensor), actions = by_state(model, q), model.signals, len(model.actions)
    by_sensor = [probs.multiply(sensor == m) for m in range(len(model.sensors))]
    move, sense = _sampler(model.transition, rng), _sampler(sparse.vstack(by_sensor, "csr"), rng)
    start, returns = np.float32(model.start[None]), np.zeros(episodes)
    for going in np.array_split(np.arange(episodes), max(episodes // 64, 1) if dense else 1):
        state = rng.choice(len(model.start), len(going), p=model.start)
        belief = (
            np.asfortranarray(start[0 * going]) if dense else sparse.csr_array(start)[0 * going]
        )
        for t in range(horizon):
            means = belief @ table
            if not (alive := means[:, -1] > 0).all():
                going, state, belief, means = (
                    going[alive],
                    state[alive],
                    belief[alive],
                    means[alive],
                )
            if not len(going):
                break
            next_values, update = step(belief)
            now = (means[:, None, :actions] - model.costs[:, None]).reshape(len(going), -1)
            choice = (now + model.discount * next_values.reshape(now.shape)).argmax(axis=1)
            returns[going] += model.discount**t * now[np.arange(len(going)), choice]
            m, a = np.divmod(choice, actions)
            state = move(state * actions + a)
            belief = update(a, sense(m * probs.shape[0] + state * actions + a))
    return returns


def _dense(model, q):
    (probs, sensor), (n, actions) = model.signals, q.shape
    moves = sparse.hstack(model.by_action(model.transition)).T.tocsr().astype(np.float32)
    seen = np.float32(probs.toarray().reshape(n, actions, -1).transpose(1, 2, 0)).copy()
    joint = np.float32(seen[:, None] * q.T[:, None]).reshape(actions, -1, n)
    groups = np.arange(len(model.sensors))[:, None] == sensor

    def step(belief):
        ahead = (moves @ belief.T).reshape(actions, n, -1)
        best = (joint @ ahead).reshape(actions, actions, len(sensor), -1).max(axis=1)

        def update(action, signal):
            mass = ahead[action, :, np.arange(len(action))] * seen[action, signal]
            mass[mass <= NEGLIGIBLE] = 0
            return mass / mass.sum(axis=1, keepdims=True)

        return (groups @ best).transpose(2, 1, 0), update

    return step


def _sparse(model, q):
    (probs, sensor), (n, actions) = model.signals, q.shape
    moves = sparse.hstack(model.by_action(model.transition), format="csr").astype(np.float32)
    seen = sparse.block_diag(model.by_action(probs), format="csr").astype(np.float32)
    # With Q above 0, every product has the same pattern.
    joints = [
        seen.multiply(np.float32(np.tile(x, actions))[:, None]).tocsr() for x in (q - q.min() + 1).T
    ]
    by_signal, choices = seen.T.tocsr(), len(model.sensors) * actions
    choice = (sensor * actions + np.arange(actions)[:, None]).ravel()

    def step(belief):
        ahead = belief @ moves
        parts = [ahead @ joint for joint in joints]
        episode = np.repeat(np.arange(belief.shape[0]), np.diff(parts[0].indptr))
        best = np.maximum.reduce([x.data for x in parts])

        def update(action, signal):
            mass = ahead.multiply(by_signal[action * len(sensor) + signal])
            mass.data[mass.data <= NEGLIGIBLE] = 0
            mass.eliminate_zeros()
            data = mass.data / np.repeat(mass.sum(axis=1), np.diff(mass.indptr))
            return sparse.csr_array((data, mass.indices % n, mass.indptr), belief.shape)

        return np.bincount(
            episode * choices + choice[parts[0].indices], best, belief.shape[0] * choices
        ), update

    return step


def _sampler(matrix, rng):
    matrix.eliminate_zeros()
    totals = matrix.data.cumsum()
    return lambda rows: matrix.indices[
        np.clip(
            totals.searchsorted(rows + rng.random(len(rows))),
            matrix.indptr[rows],
            matrix.indptr[rows + 1] - 1,
        )
    ]


def wafers(model, e, results):
    """The dice that each wafer gets tested. Wafers go a few at a time, so as to stay in cache."""
    (weight, probs), tested = model, np.zeros(results.shape, bool)
    gain, dice = np.float32(e.value * probs - e.package_cost), np.arange(results.shape[1])
    for going in np.array_split(np.arange(len(results)), -(-results.size * len(dice) // 400_000)):
        belief = np.tile(weight, (len(going), 1))
        while len(going):
            gains = belief[:, :, None] * gain * ~tested[going, None]
            now, if_pass = gains.sum(axis=1), probs.T @ gains
            change = np.maximum(if_pass, now[:, None] - if_pass)
            change = np.maximum(change, np.maximum(now, 0)[:, None], out=change)
            change[:, dice, dice] = belief @ probs * (e.value - e.package_cost)
            scores = change.sum(axis=2) - np.maximum(now, 0).sum(axis=1, keepdims=True)
            scores[tested[going]] = -np.inf
            goes = scores.max(axis=1) > e.test_cost
            going, belief, die = going[goes], belief[goes], scores.argmax(axis=1)[goes]
            tested[going, die] = True
            belief = belief * np.where(results[going, die, None], probs.T[die], 1 - probs.T[die])
            belief /= belief.sum(axis=1, keepdims=True)
    return tested
