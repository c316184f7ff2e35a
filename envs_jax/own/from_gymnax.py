"""Gives a gymnax environment (0.0.9 or 1.x) the same methods as a user's own environment."""

from dataclasses import replace
from typing import Any

import jax.numpy as jnp
from jax import Array

from envs_jax._config.errors import InputError


def is_gymnax(env: Any) -> bool:
    return hasattr(env, "step_env") and hasattr(env, "default_params")


class Gymnax:
    """Calls gymnax's `step_env`, because its `step` resets automatically."""

    def __init__(self, env: Any, params: Any) -> None:
        if not hasattr(type(env), "step_env") or not type(env).step.__module__.startswith("gymnax"):
            raise InputError(
                f"{type(env).__name__} changes gymnax's `step`, which is not used because it "
                "resets. Give the plain environment, or a subclass that overrides `step_env`."
            )
        self.env, self.params = env, params

    @property
    def actions(self) -> int:
        space = self.env.action_space(self.params)
        if not hasattr(space, "n"):
            raise InputError(f"{self.env.name} has no discrete actions, which the learners need.")
        return int(space.n)

    def reset(self, key: Array) -> tuple[Any, Any]:
        observation, state = self.env.reset_env(key, self.params)
        return state, observation

    def step(self, state: Any, action: Array, key: Array) -> tuple[Any, ...]:
        env, params = self.env, self.params
        observation, state, reward, done, _ = env.step_env(key, state, action, params)
        done = jnp.asarray(done, bool)
        if hasattr(env, "is_truncated"):
            return state, observation, reward, done, env.is_truncated(state, params)
        # Before version 1, `done` includes the time limit.
        late = state.time >= params.max_steps_in_episode
        ended = env.is_terminal(state, replace(params, max_steps_in_episode=2**31 - 1))
        return state, observation, reward, done & (~late | jnp.asarray(ended, bool)), done
