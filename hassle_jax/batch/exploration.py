"""Episodes of one problem, compiled and side by side."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from envs_jax._xla.arrays import select
from envs_jax._xla.hashing import fingerprint, mix
from envs_jax.paths.interface import Problem
from hassle_jax.batch.interface import Guide
from hassle_jax.run.randomness import uniforms

OVER = -1  # in place of an action
UNRATED = -2  # likewise, where the guide's best score is not finite


class Plan(NamedTuple):
    """One episode. It follows a path, leaves it by one action, and goes on by the guide."""

    start: Array  # i32[]
    path: Array  # i32[horizon], actions; OVER stands for the greedy one
    leave: Array  # i32[], the step; at -1 the guide acts from the start
    epsilon: Array  # f32[], the chance of a random action from then on
    hold: Array  # i32[], the steps for which one draw holds


class Step(NamedTuple):
    action: Array  # i32[], or OVER or UNRATED
    reward: Array
    ends: Array
    features: Array  # f32[features]
    name: Array  # u32[2], a hash of the next state and the number of steps


@jax.jit
def explore(problem: Problem, guide: Guide | None, plans: Plan, seed: Array) -> tuple[Step, Array]:
    """Steps by time and episode, and the payoffs. Without a guide, all actions are random."""
    with jax.default_matmul_precision("highest"):  # keeps TF32 out
        return _explore(problem, guide, plans, seed)


def _explore(problem: Problem, guide: Guide | None, plans: Plan, seed: Array) -> tuple[Step, Array]:
    lanes = jnp.arange(len(plans.start), dtype=jnp.uint32)
    act = jax.vmap(partial(_act, problem, guide, seed), (None, 0, 0, 0))

    def advance(carry: tuple[Array, Any, Step, Array]) -> tuple[Array, Any, Step, Array]:
        time, states, log, _ = carry
        states, steps = act(time, states, plans, lanes)
        log = jax.tree.map(lambda rows, row: rows.at[time].set(row), log, steps)
        return time + 1, states, log, (steps.action != OVER).any()

    first = jnp.int32(0), jax.vmap(problem.start)(plans.start)
    shapes = jax.eval_shape(act, *first, plans, lanes)[1]
    log = Step(*(jnp.zeros((problem.horizon, *x.shape), x.dtype) for x in shapes))
    _, states, log, _ = lax.while_loop(
        lambda x: x[3] & (x[0] < problem.horizon),
        advance,
        (*first, log._replace(action=log.action + OVER), jnp.bool_(True)),
    )
    return log, jax.vmap(problem.payoff)(states)


def _act(
    problem: Problem,
    guide: Guide | None,
    seed: Array,
    time: Array,
    state: Any,
    plan: Plan,
    lane: Array,
) -> tuple[Any, Step]:
    options = problem.options(state)
    actions = jnp.arange(len(options.allowed), dtype=jnp.int32)
    noise = uniforms(seed, lane, time // plan.hold, 1 + len(actions))
    random = noise[1:]

    def best(scores: Array) -> Array:
        return jnp.int32(jnp.where(options.allowed, scores, -jnp.inf).argmax())

    scores = jnp.where(
        options.allowed, random if guide is None else guide.scores(options), -jnp.inf
    )
    greedy, rated = best(scores), (scores < jnp.inf).all() & (scores > -jnp.inf).any()
    planned = jnp.where(plan.path[time] == OVER, greedy, plan.path[time])
    other = best(random - ((time == plan.leave) & (actions == planned)))
    strays = (time == plan.leave) | (time > plan.leave) & (noise[0] < plan.epsilon)
    action = jnp.where(strays, other, jnp.where(time < plan.leave, planned, greedy))
    going = options.allowed.any()
    state = select(going, problem.step(state, action), state)
    reward = jnp.where(going, options.reward[action], 0)
    outcome = reward, options.ends[action], options.features[:, action]
    action = jnp.where(going, jnp.where(rated, action, UNRATED), OVER)
    return state, Step(action, *outcome, _name(time, state))


def _name(*parts: Any) -> Array:
    leaves = jax.tree.leaves(parts)
    words = jnp.concatenate([lax.bitcast_convert_type(x, jnp.uint32).ravel() for x in leaves])
    return fingerprint(jnp.stack([words, mix(~words)]))
