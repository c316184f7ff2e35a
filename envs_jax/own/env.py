"""A user's environment as an `Environment`."""

from dataclasses import dataclass
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from envs_jax._config.errors import InputError
from envs_jax._xla.arrays import select
from envs_jax._xla.devices import host
from envs_jax.interface import Observation, Outcome, Spec
from envs_jax.noise import Sampler, below
from envs_jax.own.calling import KEY_WORDS
from envs_jax.own.rules import Rules, Sight, State, parts_of
from envs_jax.own.view import View, ViewSettings

WALKS, WALK = 16, 512


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class OwnEnvironment:
    rules: Rules
    view: View

    @classmethod
    def build(cls, rules: Rules, settings: ViewSettings) -> Self:
        """Takes a random walk, to measure the observation's scales and to catch invalid values."""
        words = np.random.default_rng(0).integers(2**32, size=(WALKS, WALK, 5), dtype=np.uint32)
        with jax.default_device(host()):
            before, after, reward = jax.device_get(_walk(rules, words))
        name = type(rules.env).__name__
        for what, values in ("observation", (before.numbers, after.numbers)), ("reward", reward):
            if not np.isfinite(values).all():
                raise InputError(f"In a random walk, {name} gave a NaN or infinite {what}.")
        found = np.concatenate([before.label, after.label]) - 1
        if rules.abstraction and not 0 <= found.min() <= found.max() < rules.abstraction.hlos:
            raise InputError(
                f"The abstraction gave numbers from {found.min()} to {found.max()} in a random "
                f"walk. With hlos={rules.abstraction.hlos} they should be from 0 to "
                f"{rules.abstraction.hlos - 1}."
            )
        both = jax.tree.map(lambda *x: np.stack(list(map(np.concatenate, x))), before, after)
        return cls(rules, View.fit(settings, both.numbers, both.integers, rules.integer))

    @property
    def spec(self) -> Spec:
        abstraction = self.rules.abstraction
        return self.view.spec(self.rules.actions, abstraction.hlos if abstraction else 0)

    @property
    def reset_noise(self) -> Sampler:
        return KEY_WORDS

    @property
    def step_noise(self) -> Sampler:
        return KEY_WORDS

    def reset(self, noise: Array) -> tuple[State, Observation]:
        state, sight = self.rules.reset(noise)
        return state, self._sense(sight)

    def step(self, state: State, action: Array, noise: Array) -> tuple[State, Outcome]:
        state, sight, reward, terminated, truncated = self.rules.step(state, action, noise)
        observation = self._sense(sight)
        # Report an HLO that is out of range as a NaN reward, which stops the runner.
        reward = jnp.where(observation.label == sight.label, reward, jnp.nan)
        return state, Outcome(observation, reward, terminated, truncated, goal=terminated)

    def sense(self, observation: Any) -> Observation:
        """Converts the user's observation to the `Observation` that agents get."""
        if isinstance(observation, list | tuple) and not self.rules.parts[0][0]:
            observation = jnp.asarray(observation)
        if (found := parts_of(observation)) != self.rules.parts:
            ours, theirs = (
                ", ".join(f"{k}{list(n)}" for k, n in x) for x in (self.rules.parts, found)
            )
            raise InputError(f"The observation's shapes should be {ours}, but are {theirs}.")
        return self._sense(self.rules.look(observation))

    def _sense(self, sight: Sight) -> Observation:
        labels = self.spec.labels
        label = jnp.clip(sight.label, min(labels, 1), labels)
        return self.view.sense(sight.numbers, sight.integers, label)


def _walks(rules: Rules, words: Array) -> tuple[Sight, Sight, Array]:
    def step(carry: tuple[State, Sight, Array], words: Array) -> tuple[Any, Any]:
        state, sight = select(carry[2], rules.reset(words[:2]), carry[:2])
        new = rules.step(state, below(words[2], rules.actions), words[3:])
        return (new.state, new.sight, new.terminated | new.truncated), (
            sight,
            new.sight,
            new.reward,
        )

    shapes = jax.eval_shape(rules.reset, words[0, 0, :2])
    first = *jax.tree.map(jnp.zeros_like, shapes), jnp.bool(True)
    return jax.vmap(lambda words: lax.scan(step, first, words)[1])(words)


_walk = jax.jit(_walks, compiler_options={"xla_backend_optimization_level": 0})
