"""The MDP approximation, the even-MDP and the chain of MDPs: each gives Q(s, a).

They use modified policy iteration: each backup is followed by cheap ones under the same choices.
"""

from collections.abc import Callable
from functools import partial, reduce
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from scipy import sparse

from envs_jax._config.errors import InputError
from envs_jax._xla.arrays import select
from envs_jax.finite.mdp import converge
from envs_jax.sensing.comdp import Comdp, entries
from hassle_jax.sensing.comdp.padded import Padded, sums

MAX_PRODUCTS = 10**8  # of a transition, a signal and a second action
MAX_LINKS = 50
SWEEPS = 32  # per backup
TIE = 1e-9  # a sensor must gain this share of the largest value to beat a cheaper one


class Dynamics(NamedTuple):
    reward: Array  # f64[actions, states]
    onward: Padded  # [actions * states, states], the discount times the probabilities

    def q(self, values: Array) -> Array:
        return self.reward + (self.onward @ values).reshape(self.reward.shape)


class Branches(NamedTuple):
    """A branch is a state, an action and a signal. Its terms are the next states that fit."""

    cost: Array  # f64[sensors]
    terms: (
        Padded  # [branches, states], the discount times the probability of the move and the signal
    )
    by_move: Padded  # [moves, branches], the same; moves are in the order of `Padded.entries`
    state: Array  # i32[branches]
    choice: Array  # i32[branches], sensor * actions + action

    def lookahead(self, reward: Array, q: Array) -> tuple[Array, Array]:
        """f64[sensors, actions, states], and each branch's best second action a'.

        R(s,a) - c(m) + g sum_o max_a' sum_s' T(s'|s,a) O_m(o|s',a) Q(s',a')
        """
        best, second = _best((self.terms @ q.T).T)
        cell = self.choice * q.shape[1] + self.state
        ahead = sums(best, cell, len(self.cost) * q.size).reshape(-1, *q.shape)
        return reward - self.cost[:, None, None] + ahead, second


class Values(NamedTuple):
    q: np.ndarray  # f64[states, actions]
    links: int | None = None  # the MDPs of a chain
    period: int | None = None  # in which they repeat; 1 if the chain converged


def mdp(model: Comdp) -> Values:
    return Values(_converged(model, partial(_mdp_backup, _moves(model))))


def even(model: Comdp) -> Values:
    """Q is that of an odd step, after which the state is seen."""
    moves = _moves(model)
    values = _converged(model, partial(_even_backup, moves, _branches(model, moves)))[:, 0]
    ahead = (model.transition @ values).reshape(model.reward.shape)
    return Values(model.reward + model.discount * ahead)


def chain(model: Comdp) -> Values:
    """Each MDP charges the original rewards for the sensors that pay under the one before.

    Of the MDPs in a cycle, the one that expects least at the start is taken.
    """
    if len(model.sensors) == 1:
        raise InputError(
            "The chain needs sensors with costs, and this model has none. Add entries such as "
            "`sensor: look 0.5` and `S: look identity` to it or to a file for --sensors, or use "
            "--method even."
        )
    moves = _moves(model)
    branches, reward = _branches(model, moves), model.reward.T
    solved, seen = [_converged(model, partial(_mdp_backup, moves))], {bytes(reward.nbytes): 0}
    while len(solved) < MAX_LINKS:
        charge = np.asarray(_charges(moves, branches, solved[-1].T))
        if (first := seen.setdefault(charge.tobytes(), len(solved))) < len(solved):
            q = min(solved[first:], key=lambda q: (model.start @ q).max())
            return Values(q, len(solved), len(solved) - first)
        charged = moves._replace(reward=jax.device_put(reward - charge))
        solved.append(_converged(model, partial(_mdp_backup, charged), solved[-1].max(axis=1)))
    return Values(solved[-1], len(solved))


METHODS = {"mdp": mdp, "even": even, "chain": chain}


def _converged(
    model: Comdp, backup: Callable[..., Array], first: np.ndarray | None = None
) -> np.ndarray:
    """Where a delay is free, only plain backups from 0 are sure to stay above the optimum."""
    sweeps, floor = 1 if model.may_idle else SWEEPS, model.discount < 1 or model.can_end
    first = np.zeros(len(model.states)) if first is None else first
    reach = 1 if floor else sweeps  # news of a better action travels one state per backup
    unit = _unit(model)
    q = converge(
        lambda v: np.asarray(backup(v * unit, sweeps)).T / unit, first / unit, reach, floor
    )
    if q is None:
        raise InputError(
            "The values do not converge: with so little discounting, rewards keep adding up. "
            "Give --discount, such as 0.95."
        )
    return q * unit


def _unit(model: Comdp) -> float:
    """About the smallest reward, since `converge` has a least tolerance. It divides exactly."""
    sizes = np.abs(np.append(model.reward, model.costs))
    return 2.0 ** np.frexp(max(sizes.min(where=sizes > 0, initial=sizes.max()), 1e-100))[1]


@jax.jit
def _mdp_backup(moves: Dynamics, values: Array, sweeps: int) -> Array:
    best, action = _best(moves.q(values))
    onward = moves.onward.picked(action)
    reward = best - onward @ values
    return moves.q(lax.fori_loop(2, sweeps, lambda _, v: reward + onward @ v, best))


@jax.jit
def _even_backup(moves: Dynamics, branches: Branches, values: Array, sweeps: int) -> Array:
    """With the choices fixed, V2 is linear in Q, with a weight per move and second action."""
    (actions, n), q = moves.reward.shape, moves.q(values)
    scores, second = branches.lookahead(moves.reward, q)
    best, choice = _best(scores.reshape(-1, n))
    second = jnp.where(choice[branches.state] == branches.choice, second, actions)
    weights = branches.by_move.apply(
        second, lambda w, x: jnp.where(x[:, None] == jnp.arange(actions), w[:, None], 0)
    )
    onward = moves.onward.reweighted(weights).picked(choice % actions)

    def evaluate(i: Array, x: tuple[Array, Array]) -> tuple[Array, Array]:
        """Each turn does half a backup. In one turn, XLA would compute Q anew for each use."""
        return lax.cond(
            i % 2,
            lambda: (best + onward.apply(x[1], lambda w, x: reduce(jnp.add, (w * x).T)), x[1]),
            lambda: (x[0], (moves.q(x[0]) - q).T),
        )

    return lax.fori_loop(2, 2 * sweeps, evaluate, (best, q.T))[0][None]


@jax.jit
def _charges(moves: Dynamics, branches: Branches, q: Array) -> Array:
    scores, _ = branches.lookahead(moves.reward, q)
    good = scores >= scores.max(axis=0) - TIE * jnp.abs(q.max(axis=0)).max()
    return jnp.where(good, branches.cost[:, None, None], jnp.inf).min(axis=0)


def _best(values: Array) -> tuple[Array, Array]:
    """The maximum along the first axis, and its first place. Unrolled, it gets vector code."""
    if len(values) > 16:
        return values.max(axis=0), values.argmax(axis=0)
    best, place = values[0], jnp.zeros(values.shape[1:], jnp.int32)
    for i in range(1, len(values)):
        best, place = select(values[i] > best, (values[i], jnp.int32(i)), (best, place))
    return best, place


def _moves(model: Comdp) -> Dynamics:
    discount = max(model.discount, 1e-100)  # 0 would leave no branches
    onward = Padded.of(discount * sparse.vstack(model.by_action(model.transition), format="csr"))
    return jax.device_put(Dynamics._make([model.reward.T, onward]))


def _branches(model: Comdp, moves: Dynamics) -> Branches:
    (probs, sensor), (actions, n) = model.signals, moves.reward.shape
    pair, after, weight = moves.onward.entries()
    real, most = np.flatnonzero(weight), MAX_PRODUCTS // max(actions, 4)
    move, entry = entries(probs, (after * actions + pair // n)[real], most)
    move = real[move]
    keys = pair[move].astype(np.int64) * len(sensor) + probs.indices[entry]
    (keys, branch), weight = np.unique(keys, return_inverse=True), weight[move] * probs.data[entry]
    terms = sparse.csr_array((weight, (branch, after[move])), (len(keys), n))
    by_move = sparse.csr_array((weight, (move, branch)), (len(pair), len(keys)))
    choice = sensor[keys % len(sensor)] * actions + keys // len(sensor) // n
    places = (x.astype(np.int32) for x in (keys // len(sensor) % n, choice))
    return jax.device_put(
        Branches._make([model.costs, Padded.of(terms), Padded.of(by_move), *places])
    )
