"""A user's environment, with its results checked and their types made regular."""

import numbers
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from envs_jax._config.errors import InputError
from envs_jax._config.settings import Settings
from envs_jax.own.calling import StateTypes, call, explained, key_from, require_methods, scalar
from envs_jax.own.fields import Template
from envs_jax.own.view import MAX_FEATURES, flatten, integers, is_integer

MAX_ACTIONS = 1024
SIGNATURES = {"reset": "key", "step": "state, action, key"}
RESET = "state", "observation"
STEP = *RESET, "reward", "terminated"


class Abstraction(NamedTuple):
    function: Callable[[Any], Any]  # from an observation to a number in range(hlos)
    hlos: int


class State(NamedTuple):
    own: Any
    steps: Array  # i32[], of this episode


class Sight(NamedTuple):
    numbers: Array  # f32[features]
    label: Array  # i32[], one more than the abstraction's result; 0 if there is none
    integers: Array  # i32[features]; a float is exact up to 2**24 only


class Transition(NamedTuple):
    state: State
    sight: Sight
    reward: Array
    terminated: Array
    truncated: Array


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Rules:
    settings: Settings
    template: Template = field(metadata={"static": True})
    abstraction: Abstraction | None = field(metadata={"static": True})
    state_types: StateTypes = field(metadata={"static": True})
    actions: int = field(metadata={"static": True})
    parts: tuple[tuple[str, tuple[int, ...]], ...] = field(
        metadata={"static": True}
    )  # see `parts_of`
    integer: tuple[bool, ...] = field(metadata={"static": True})  # by feature

    @classmethod
    def build(cls, template: Template, settings: Settings, abstraction: Abstraction | None) -> Self:
        """Refuses an environment whose methods or shapes are wrong. It computes nothing."""
        with explained(f"{type(template.original).__name__}()"):
            env = template.make(settings)
        require_methods(env, SIGNATURES, "an environment")
        name, actions = type(env).__name__, _count(env, "actions", 2, MAX_ACTIONS)
        if getattr(env, "timeout", None) is not None:
            _count(env, "timeout", 1, 2**31 - 1)

        def both(settings: Settings, words: Array) -> tuple[Any, ...]:
            env = template.make(settings)
            first = _call(env, "reset", RESET, key_from(words))
            first = _arrays(first, f"{name}.reset")
            later = _call(env, "step", STEP, first[0], words[0].astype(jnp.int32), key_from(words))
            return first, _arrays(later[:2], f"{name}.step")

        (state, seen), (later, seen_later) = jax.eval_shape(both, settings, np.zeros(2, np.uint32))
        shapes = [[x.shape for x in jax.tree.leaves(y)] for y in (seen, seen_later)]
        if shapes[0] != shapes[1]:
            raise InputError(
                f"The observation must keep its shape, but that is {shapes[0]} from {name}.reset "
                f"and {shapes[1]} from {name}.step."
            )
        if not 0 < (size := sum(x.size for x in jax.tree.leaves(seen))) <= MAX_FEATURES:
            raise InputError(
                f"{name}'s observation has {size:,} numbers. It should have 1 to {MAX_FEATURES:,}."
            )
        state_types = StateTypes(state, later, (f"{name}.reset", f"{name}.step"))
        return cls(
            settings, template, abstraction, state_types, actions, parts_of(seen), is_integer(seen)
        )

    @property
    def env(self) -> Any:
        return self.template.make(self.settings)

    def reset(self, words: Array) -> tuple[State, Sight]:
        own, observation = _call(self.env, "reset", RESET, key_from(words))
        return State(self.state_types.pack(own), jnp.int32(0)), self.look(observation)

    def step(self, state: State, action: Array, words: Array) -> Transition:
        env, own, steps = self.env, self.state_types.unpack(state.own), state.steps + 1
        own, observation, reward, *ends = _call(env, "step", STEP, own, action, key_from(words))
        what = f"from {type(env).__name__}.step"
        reward = scalar(reward, f"The reward {what}", "biuf", "one number").astype(jnp.float32)
        terminated, truncated, *_ = (
            scalar(x, f"{name} {what}", "b", "one boolean")
            for name, x in zip(("terminated", "truncated"), [*ends, False], strict=False)
        )
        if (timeout := getattr(env, "timeout", None)) is not None:
            truncated |= steps >= timeout
        after = State(self.state_types.pack(own), steps)
        return Transition(
            after, self.look(observation), reward, terminated, truncated & ~terminated
        )

    def look(self, observation: Any) -> Sight:
        if self.abstraction is None:
            return Sight(flatten(observation), jnp.int32(0), integers(observation))
        with explained("The abstraction"):
            hlo = self.abstraction.function(observation)
        hlo = scalar(hlo, "The abstraction's result", "biu", "one whole number")
        return Sight(flatten(observation), hlo.astype(jnp.int32) + 1, integers(observation))


def parts_of(observation: Any) -> tuple[tuple[str, tuple[int, ...]], ...]:
    """The path and the shape of each of its arrays."""
    leaves = jax.tree.leaves_with_path(observation)
    return tuple((jax.tree_util.keystr(path), np.shape(x)) for path, x in leaves)


def _call(env: Any, method: str, results: tuple[str, ...], *arguments: Any) -> tuple[Any, ...]:
    found = call(env, method, SIGNATURES[method], *arguments)
    count = len(found) if isinstance(found, tuple | list) else int(found is not None)
    if count > len(results) and isinstance(found[-1], dict):
        raise InputError(f"{type(env).__name__}.{method} should return no info dict. Leave it out.")
    if not len(results) <= count <= len(results) + (method == "step"):
        raise InputError(
            f"{type(env).__name__}.{method} should return ({', '.join(results)}), but returns "
            f"{count} value{'s' * (count != 1)}."
        )
    return tuple(found)


def _arrays(tree: Any, source: str) -> Any:
    try:
        return jax.tree.map(jnp.asarray, tree)
    except (TypeError, ValueError):
        raise InputError(
            f"The state and the observation from {source} may hold only numbers and arrays, in "
            "tuples, dicts, NamedTuples or registered dataclasses."
        ) from None


def _count(env: Any, name: str, least: int, most: int) -> int:
    value = getattr(env, name, None)
    if not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
        raise InputError(
            f"{type(env).__name__}.{name} should be a whole number from {least} to {most:,}, "
            f"but is {'missing' if value is None else repr(value)}."
        )
    return int(value)
