"""Episodes of one problem, as one compiled batch."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from envs_jax._xla.arrays import select
from envs_jax._xla.hashing import fingerprint, mix
from envs_jax.paths.interface import Problem
from hassle_jax.batch.interface import ValueFunction
from hassle_jax.run.randomness import uniforms

NO_ACTION = -1  # in place of an action
NOT_FINITE = -2  # likewise, where the best score is not finite


class EpisodePlan(NamedTuple):
    """One episode. It follows a path, leaves it by one action, and goes on epsilon-greedily."""

    start: Array  # i32[]
    path: Array  # i32[horizon], actions; NO_ACTION stands for the greedy one
    branch_at: Array  # i32[], the step; at -1 it is epsilon-greedy from the start
    epsilon: Array  # f32[], the probability of a random action from then on
    hold: Array  # i32[], the steps for which one random action is repeated


class Step(NamedTuple):
    action: Array  # i32[], or NO_ACTION or NOT_FINITE
    reward: Array
    ends: Array
    features: Array  # f32[features]
    state_hash: Array  # u32[2], a hash of the next state and the number of steps


@jax.jit
def explore(
    problem: Problem, value_fn: ValueFunction | None, plans: EpisodePlan, seed: Array
) -> tuple[Step, Array]:
    """Steps by time and episode, and the payoffs. Without `value_fn`, all actions are random."""
    with jax.default_matmul_precision("highest"):  # keeps TF32 out
        return _explore(problem, value_fn, plans, seed)


def _explore(
    problem: Problem, value_fn: ValueFunction | None, plans: EpisodePlan, seed: Array
) -> tuple[Step, Array]:
    episodes = jnp.arange(len(plans.start), dtype=jnp.uint32)
    act = jax.vmap(partial(_act, problem, value_fn, seed), (None, 0, 0, 0))

    def advance(carry: tuple[Array, Any, Step, Array]) -> tuple[Array, Any, Step, Array]:
        time, states, log, _ = carry
        states, steps = act(time, states, plans, episodes)
        log = jax.tree.map(lambda rows, row: rows.at[time].set(row), log, steps)
        return time + 1, states, log, (steps.action != NO_ACTION).any()

    first = jnp.int32(0), jax.vmap(problem.start)(plans.start)
    shapes = jax.eval_shape(act, *first, plans, episodes)[1]
    log = Step(*(jnp.zeros((problem.horizon, *x.shape), x.dtype) for x in shapes))
    _, states, log, _ = lax.while_loop(
        lambda x: x[3] & (x[0] < problem.horizon),
        advance,
        (*first, log._replace(action=log.action + NO_ACTION), jnp.bool_(True)),
    )
    return log, jax.vmap(problem.payoff)(states)


def _act(
    problem: Problem,
    value_fn: ValueFunction | None,
    seed: Array,
    time: Array,
    state: Any,
    plan: EpisodePlan,
    episode: Array,
) -> tuple[Any, Step]:
    options = problem.options(state)
    actions = jnp.arange(len(options.allowed), dtype=jnp.int32)
    noise = uniforms(seed, episode, time // plan.hold, 1 + len(actions))
    random = noise[1:]

    def best(scores: Array) -> Array:
        return jnp.int32(jnp.where(options.allowed, scores, -jnp.inf).argmax())

    scores = jnp.where(
        options.allowed, random if value_fn is None else value_fn.scores(options), -jnp.inf
    )
    greedy, finite = best(scores), (scores < jnp.inf).all() & (scores > -jnp.inf).any()
    planned = jnp.where(plan.path[time] == NO_ACTION, greedy, plan.path[time])
    other = best(random - ((time == plan.branch_at) & (actions == planned)))
    explores = (time == plan.branch_at) | (time > plan.branch_at) & (noise[0] < plan.epsilon)
    action = jnp.where(explores, other, jnp.where(time < plan.branch_at, planned, greedy))
    running = options.allowed.any()
    state = select(running, problem.step(state, action), state)
    reward = jnp.where(running, options.reward[action], 0)
    outcome = reward, options.ends[action], options.features[:, action]
    action = jnp.where(running, jnp.where(finite, action, NOT_FINITE), NO_ACTION)
    return state, Step(action, *outcome, _hash(time, state))


def _hash(*parts: Any) -> Array:
    leaves = jax.tree.leaves(parts)
    words = jnp.concatenate([lax.bitcast_convert_type(x, jnp.uint32).ravel() for x in leaves])
    return fingerprint(jnp.stack([words, mix(~words)]))
