"""Trains the radial-basis policy of each of several problems, on simulated cases."""

from collections.abc import Sequence
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from envs_jax._config.errors import InputError
from envs_jax._xla.arrays import largest
from envs_jax.interface import Outcome
from envs_jax.noise import NO_NOISE, Sampler, gumbel
from envs_jax.sensing.diagnosis import STOP, Problem, View
from hassle_jax.common.extent import Extent
from hassle_jax.common.progress import progress_bar
from hassle_jax.run.loop import Loop
from hassle_jax.run.placement import Placement
from hassle_jax.run.runner import Runner
from hassle_jax.sensing.diagnosis.rbf import Basis, RbfSettings, Sarsa, Weights
from hassle_jax.sensing.diagnosis.steps import Policy, after, cheapest, for_states, lookahead, views

WALKS = 1024
# Sound weights stay within these multiples of the dearest case's cost, with a wide margin.
LIMITS = Weights._make([10, 100, 100])


class Clinic(NamedTuple):
    """A problem as an environment. Its observation is a `View`."""

    problem: Problem

    @property
    def reset_noise(self) -> Sampler:
        return NO_NOISE

    @property
    def step_noise(self) -> Sampler:
        model = self.problem.model
        probs, _ = jax.eval_shape(model.outcomes, model.start(), np.int32(0))
        return Sampler(len(probs), gumbel)

    def reset(self, noise: None) -> tuple[tuple[Array, View], View]:
        view = self.problem.view(state := jnp.asarray(self.problem.model.start()))
        return (state, view), view

    def step(self, world: tuple[Array, View], action: Array, noise: Array) -> tuple[Any, Outcome]:
        (state, view), model, stops = world, self.problem.model, action == STOP
        _, result = largest(jnp.log(model.outcomes(state, action)[0]) + noise)
        cost = jnp.where(stops, view.risk, view.cost[action])
        view = self.problem.view(state := model.after(state, action, result))
        return (state, view), Outcome._make([view, -cost, stops, jnp.bool(False), stops])


def train(
    problems: Sequence[Problem],
    settings: RbfSettings,
    seed: int,
    placement: Placement,
    progress: bool = False,
) -> list[Policy]:
    bases = [_basis(problem, settings, seed) for problem in problems]
    pairs: Any = [(Clinic(x), Sarsa(settings, b)) for x, b in zip(problems, bases, strict=True)]
    loops = [Loop(*pair) for pair in pairs]
    extent = Extent.resolve(
        {"seeds": 1, "first_seed": seed, "steps": settings.steps, "every": settings.steps}
    )
    runner = Runner(loops, extent, placement).compile()
    with progress_bar(
        total=runner.remaining,
        unit=" steps",
        unit_scale=True,
        delay=2,
        leave=False,
        disable=not progress,
    ) as bar:
        for steps in runner.work():
            bar.update(steps)
    carries = (runner.state(i).current.carry for i in range(len(loops)))
    weights = [jax.tree.map(itemgetter(0), carry.weights) for carry in carries]
    if any(map(_diverged, problems, bases, weights)):
        raise InputError(
            "The method rbf diverged: its weights grew without bound. Lower rbf.alpha (now "
            f"{settings.alpha:g}) or rbf.alpha_c (now {settings.alpha_c:g}), or use another method."
        )
    return list(map(_policy, problems, bases, weights))


def _diverged(problem: Problem, basis: Basis, weights: Weights) -> bool:
    """No case costs more than every action and then the worst error. NaN fails each comparison."""
    most = float(np.maximum(problem.full, problem.discounted).sum() + problem.loss.max())
    scale = max(most / float(basis.unit), 1)
    return not all(float(abs(x).max()) <= scale * y for x, y in zip(weights, LIMITS, strict=True))


def _policy(*learned: Any) -> Policy:
    return lambda states: cheapest(*_costs(learned, states))


@for_states
def _costs(learned: tuple[Problem, Basis, Weights], state: Array) -> tuple[View, Array]:
    problem, basis, weights = learned
    return (view := problem.view(state)), basis.costs(weights, view)[0]


def _basis(problem: Problem, settings: RbfSettings, seed: int) -> Basis:
    """The centres are the states that walks visit most. Half of their steps are greedy."""
    rng, seen = np.random.default_rng(seed), list[np.ndarray]()
    states = np.tile(problem.model.start(), (WALKS, 1))
    while len(states):
        distinct, which = np.unique(states, axis=0, return_inverse=True)
        view, probs, costs = jax.tree.map(itemgetter(which), lookahead(problem, distinct))
        going = view.useful.any(axis=1)
        seen.append(np.column_stack([view.done, view.belief])[going | (not seen)])
        scores = np.where(rng.random((len(states), 1)) < 0.5, -costs, rng.random(costs.shape))
        action = np.where(view.useful, scores, -np.inf).argmax(axis=1)
        below = probs[np.arange(len(states)), action].cumsum(axis=1)
        result = (below < rng.random((len(states), 1)) * below[:, -1:]).sum(axis=1)
        going &= rng.random(len(states)) < 0.8
        states = after(problem, states[going], action[going], result[going])
    visits = np.concatenate(seen)
    _, first, counts = np.unique(visits.round(2), axis=0, return_index=True, return_counts=True)
    order = np.argsort(-counts - rng.random(len(counts)))
    done, belief = np.split(
        visits[np.resize(first[order], settings.centres)], [len(problem.full)], axis=1
    )
    unit = max(views(problem, problem.model.start()[None]).risk[0], 1e-20)
    return Basis.at(done, belief, unit)
