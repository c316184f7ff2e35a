"""A run's agent and environment with some settings traced, as under a user's `jax.vmap`."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from envs_jax._config.errors import InputError
from envs_jax._config.settings import STATIC, Settings
from hassle_jax.common.config import Config
from hassle_jax.registry.configs import (
    all_settings,
    groups_of,
    in_force,
    is_agent_setting,
    learner_of,
    resolve,
    world_of,
)
from hassle_jax.run.loop import Loop
from hassle_jax.run.programs import as_32_bit


def checked_numbers(config: Config, numbers: Mapping[str, Any]) -> dict[str, Any]:
    """In their 32-bit types. It refuses paths that cannot be traced, and values out of range."""
    learner, world, groups = learner_of(config), world_of(config), groups_of(config)
    defaults, checked, known = all_settings(learner, world, config.preset), {}, {}
    for path, value in numbers.items():
        if path not in defaults:
            resolve(learner, world, config.preset, {path: 0})  # its message names another preset
        if _is_static(groups, path) or not (is_agent_setting(path) or world.traces(path)):
            raise InputError(
                f"{path} shapes the compiled program or its tables, so it cannot be traced. Give "
                "it to make_train, in `settings`."
            )
        whole = type(defaults[path]) is int
        kind = getattr(value, "dtype", type(value))
        if np.shape(value) or not jnp.issubdtype(kind, np.integer if whole else np.number):
            raise InputError(
                f"{path} should be one {'whole ' * whole}number. For several, use jax.vmap."
            )
        # A traced number counts as an ordinary one, and not as a 0 or 1 that switches others off.
        ordinary = defaults[path] or 1 if whole else defaults[path] / 2 or 0.5
        known[path] = ordinary if isinstance(value, jax.core.Tracer) else np.asarray(value).item()
        checked[path] = jnp.asarray(value, jnp.int32 if whole else jnp.float32)
    if numbers:
        in_force(
            learner, world, resolve(learner, world, config.preset, config.settings | known), numbers
        )
    return checked


def traced_loop(config: Config, numbers: Mapping[str, Any]) -> Loop:
    """`numbers` come from `checked_numbers`."""
    groups, world = dict(groups_of(config)), world_of(config)
    env = world.build(groups)
    for path, value in numbers.items():
        name, *rest = path.split(".")
        groups[name] = _with(groups[name], rest, value)
    if any(path.startswith("env.") for path in numbers):
        env = world.with_settings(env, groups["env"])
    return as_32_bit(learner_of(config).join(groups, env))


def _is_static(groups: Mapping[str, Any], path: str) -> bool:
    first, *rest = path.split(".")
    group = groups[first]
    for name in rest:
        if not isinstance(group, Settings):  # a dict of numbers
            break
        if STATIC in type(group).model_fields[name].metadata:
            return True
        group = getattr(group, name)
    return False


def _with(group: Any, path: list[str], value: Any) -> Any:
    """Without validation, which cannot look at a tracer."""
    if not path:
        return value
    changed = {path[0]: _with(dict(group)[path[0]], path[1:], value)}
    return group | changed if isinstance(group, dict) else group.model_copy(update=changed)
