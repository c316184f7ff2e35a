"""Solves an office exactly from its transition matrices. A state's number is 4 * cell + heading."""

from collections.abc import Callable, Iterable

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph, linalg

from envs_jax._config.errors import InputError
from envs_jax.office.layout import Layout

GOAL_STATES = 4  # the goal cell's four headings come first; they count as one state
TOLERANCE = 1e-6  # on the Bellman residual, which bounds the optimum's relative error
MAX_ROUNDS = 100
SWEEPS = 30  # of value iteration between policy evaluations; they are cheap, and save evaluations


def count_states(layout: Layout) -> int:
    return layout.ahead.size - GOAL_STATES + 1


def transitions(layout: Layout, slip: float) -> sparse.csr_array:
    """P[action * n + state, next state], for the actions forward, left and right."""
    n = layout.ahead.size
    cell, heading = np.divmod(np.arange(n), 4)

    def to(target: np.ndarray) -> sparse.csr_array:
        return sparse.csr_array((np.ones(n), target, np.arange(n + 1)), shape=(n, n))

    steps = [to(4 * layout.ahead[cell, (heading + k) % 4] + heading) for k in range(4)]
    turns = [to(4 * cell + (heading + k) % 4) for k in range(4)]
    stumble, spin = sum(steps) / 4, (turns[0] + turns[2]) / 2
    pairs = (steps[0], stumble), (turns[3], spin), (turns[1], spin)
    return sparse.vstack([(1 - slip) * meant + slip * slipped for meant, slipped in pairs], "csr")


def random_walk_success(
    layout: Layout, slip: float, timeout: int, track: Callable[[range], Iterable[int]] = iter
) -> float:
    """The probability that uniformly random actions find the goal in time, from a random start.

    It takes time in proportion to states times `timeout`. `track` can wrap a progress bar.
    """
    walk = _mean_over_actions(transitions(layout, slip))[GOAL_STATES:, GOAL_STATES:]
    lost = np.ones(walk.shape[0])
    for step in track(range(timeout)):
        lost = walk @ lost
        if step % 100 == 0 and lost.max() < 1e-12:
            break
    return float(1 - lost.mean())


def optimal_steps(layout: Layout, slip: float) -> float:
    """The fewest expected steps to the goal from a random start, with no time-out."""
    return float(optimal_costs(layout, slip)[GOAL_STATES:].min(axis=1).mean())


def optimal_costs(layout: Layout, slip: float) -> np.ndarray:
    """f64[states, actions], the expected steps to the goal after an action, by policy iteration."""
    moves, n = transitions(layout, slip), layout.ahead.size
    # Shortest paths without slips give a first policy that is sure to reach the goal.
    sure = transitions(layout, 0)
    hops = csgraph.dijkstra(
        _mean_over_actions(sure).T > 0, indices=range(GOAL_STATES), unweighted=True, min_only=True
    )
    costs = _backup(sure, hops)
    for _ in range(MAX_ROUNDS):
        steps = _evaluate(moves[costs.argmin(axis=0) * n + np.arange(n)], guess=costs.min(axis=0))
        costs = _backup(moves, steps)
        if np.abs(steps - costs.min(axis=0)).max() < TOLERANCE:
            return costs.T
        for _ in range(SWEEPS):
            costs = _backup(moves, costs.min(axis=0))
    raise InputError(f"The optimum cannot be found on this map with slip {slip}. Lower the slip.")


def _evaluate(policy: sparse.csr_array, guess: np.ndarray) -> np.ndarray:
    """Solves steps = 1 + policy @ steps, with 0 steps in the goal's states."""
    # With states sorted by distance to the goal, the system is triangular except for slips. An
    # incomplete LU factorisation is then nearly exact, and unlike a full one needs linear memory.
    order = GOAL_STATES + np.argsort(guess[GOAL_STATES:], kind="stable")
    system = (sparse.eye_array(len(order), format="csr") - policy[order][:, order]).tocsc()
    factors = linalg.spilu(system, 1e-4, 5, "basic,area", "NATURAL", 0, relax=1, panel_size=1)
    inverse = linalg.LinearOperator(system.shape, factors.solve, dtype=float)
    steps = np.zeros(len(guess))
    steps[order], _ = linalg.bicgstab(
        system, np.ones(len(order)), guess[order], rtol=TOLERANCE / 100, M=inverse, maxiter=1000
    )
    return steps


def _backup(moves: sparse.csr_array, steps: np.ndarray) -> np.ndarray:
    costs = 1 + (moves @ steps).reshape(-1, len(steps))
    costs[:, :GOAL_STATES] = 0
    return costs


def _mean_over_actions(moves: sparse.csr_array) -> sparse.csr_array:
    n = moves.shape[1]
    return (moves[:n] + moves[n : 2 * n] + moves[2 * n :]) / 3
