"""Steps of any environment under a fixed policy, as one pure function."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from envs_jax.interface import Environment, Observation, Outcome
from envs_jax.noise import Sampler


class Trajectory(NamedTuple):
    """Every array has the steps along its first axis."""

    observation: Observation  # before the action
    action: Array
    outcome: Outcome


def rollout(
    env: Environment,
    key: Array,
    steps: int,
    policy: Callable[[Observation, Array], Array] | None = None,
) -> Trajectory:
    """Takes that many steps, and starts a new episode whenever one ends. `vmap` it over keys.

    Args:
        env: An environment, such as `envs_jax.office.make()`.
        key: A JAX random key.
        steps: A Python integer.
        policy: A function from an observation and a key to an action. By default it is random.
    """
    first, for_actions, for_steps, for_resets = jax.random.split(key, 4)

    def draws(sampler: Sampler, key: Array) -> Any:
        return jax.vmap(sampler.draw)(jax.random.bits(key, (steps, sampler.words), jnp.uint32))

    def step(carry: tuple[Any, Observation], noise: Any) -> tuple[Any, Trajectory]:
        (state, observation), (drawn, for_step, for_reset) = carry, noise
        action = jnp.int32(policy(observation, drawn) if policy else drawn)
        state, outcome = env.step(state, action, for_step)
        over = outcome.terminated | outcome.truncated
        carry = lax.cond(over, lambda: env.reset(for_reset), lambda: (state, outcome.observation))
        return carry, Trajectory(observation, action, outcome)

    # In bulk, noise costs far less than with a key for each step.
    drawn = (
        jax.random.split(for_actions, steps)
        if policy
        else jax.random.randint(for_actions, (steps,), 0, env.spec.actions)
    )
    noise = drawn, draws(env.step_noise, for_steps), draws(env.reset_noise, for_resets)
    return lax.scan(step, env.reset(env.reset_noise.sample(first)), noise)[1]
