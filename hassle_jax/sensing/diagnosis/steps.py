"""One step of a problem for many states at once, and the myopic policy."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from envs_jax.sensing.diagnosis import STOP, Problem, View
from hassle_jax.sensing.batches import in_batches

Policy = Callable[[np.ndarray], np.ndarray]  # from i8[states, :] to an action or STOP for each
TIE = 1e-6  # the share of the risk that an action must save


for_states = in_batches(128)


@for_states
def lookahead(problem: Problem, state: Array) -> tuple[View, Array, Array]:
    """The view, P(result) as f32[actions, results], and each action's cost if it is the last."""
    view, actions = problem.view(state), jnp.arange(len(problem.full))
    probs, beliefs = jax.vmap(problem.model.outcomes, (None, 0))(state, actions)
    return view, probs, view.cost + (probs * problem.risks(beliefs).min(axis=-1)).sum(axis=-1)


views = for_states(Problem.view)


@for_states
def observed(problem: Problem, state: Array, action: Array, result: Array) -> Array:
    """The next state. A result that the probabilities rule out counts as none, as does -1."""
    probs, _ = problem.model.outcomes(state, action)
    possible = (result >= 0) & (probs[result] > 0)
    return problem.model.after(state, action, jnp.where(possible, result, len(probs) - 1))


@in_batches(2048)
def _after(problem: Problem, state: Array, action: Array, result: Array) -> Array:
    return problem.model.after(state, action, result)


def after(
    problem: Problem, states: np.ndarray, actions: np.ndarray, results: np.ndarray
) -> np.ndarray:
    return _after(problem, states, np.int32(actions), np.int32(results)) if len(states) else states


def cheapest(view: View, costs: np.ndarray) -> np.ndarray:
    """The useful action of least expected cost, or STOP if that saves nothing."""
    costs = np.where(view.useful, costs, np.inf)
    return np.where(costs.min(axis=1) < view.risk * (1 - TIE), costs.argmin(axis=1), STOP)


def greedy(problem: Problem) -> Policy:
    """Value of information: each test is judged as if it were the last."""

    def choose(states: np.ndarray) -> np.ndarray:
        view, _, costs = lookahead(problem, states)
        return cheapest(view, costs)

    return choose
