"""A user's agent as an `Agent`."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from envs_jax._config.errors import InputError
from envs_jax._config.settings import Settings
from envs_jax.interface import Observation, Outcome, Spec
from envs_jax.noise import NO_NOISE, Sampler
from envs_jax.own.calling import StateTypes, call, explained, key_from, require_methods, scalar
from envs_jax.own.fields import Template
from hassle_jax.common.agent import Mean, Metrics

SIGNATURES = {
    "init": "key, spec",
    "act": "state, observation, key",
    "learn": "state, observation, action, outcome, key",
}
METRICS = "state, observation, action, outcome"
OPTION_STEPS = 1000  # steps whose rewards are summed in single precision


class Carry(NamedTuple):
    state: Any
    observation: Observation
    steps: Array  # i32[], of this option


class Static(NamedTuple):
    """Compiled code tells agents apart by this."""

    template: Template
    state_types: StateTypes
    spec: tuple[Any, ...]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class OwnAgent:
    settings: Settings
    fixed: Static = field(metadata={"static": True})

    @classmethod
    def build(cls, template: Template, settings: Settings, spec: Spec) -> Self:
        """Refuses an agent whose methods or shapes are wrong. It computes nothing."""
        with explained(f"{type(template.original).__name__}()"):
            agent = template.make(settings)
        require_methods(agent, SIGNATURES, "an agent")

        def both(settings: Settings, words: Array, observation: Observation) -> tuple[Any, Any]:
            agent, key, yes = template.make(settings), key_from(words), words[0] > 0
            first = _call(agent, "init", key, spec)
            with explained(f"The state from {type(agent).__name__}.init"):
                first = jax.tree.map(jnp.asarray, first)
            outcome = Outcome(observation, observation.features[0], yes, yes, yes)
            action = _act(agent, first, observation, key)
            return first, _call(agent, "learn", first, observation, action, outcome, key)

        first, later = jax.eval_shape(both, settings, np.zeros(2, np.uint32), spec.blank())
        name = type(agent).__name__
        state_types = StateTypes(first, later, (f"{name}.init", f"{name}.learn"))
        hashable = spec.actions, tuple(spec.feature_groups.items()), *spec[2:]
        return cls(settings, Static(template, state_types, hashable))

    @property
    def spec(self) -> Spec:
        actions, groups, *rest = self.fixed.spec
        return Spec(actions, dict(groups), *rest)

    @property
    def option_noise(self) -> Sampler:
        return NO_NOISE

    @property
    def step_noise(self) -> Sampler:
        return Sampler(4, lambda words: words)

    def frozen(self, greedy: bool) -> Self:
        agent, name = self._own, type(self._own).__name__
        require_methods(agent, {"frozen": "greedy"}, "an agent that can be evaluated")
        frozen, template = call(agent, "frozen", "greedy", greedy), self.fixed.template
        settings = template.read(frozen) if template.only_settings_differ(agent, frozen) else None
        alike = len({jax.tree.structure(x) for x in (settings, self.settings)}) == 1
        if settings is None or not alike or not jax.tree.leaves(settings):
            raise InputError(
                f"{name}.frozen may change only float fields, of a dataclass with no __post_init__."
            )
        return replace(self, settings=settings)

    def init(self, key: Array) -> tuple[None, Carry]:
        state = _call(self._own, "init", key_from(jax.random.key_data(key)), self.spec)
        blank = jax.tree.map(jnp.asarray, self.spec.blank())
        return None, Carry(self.fixed.state_types.pack(state), blank, jnp.int32(0))

    def begin_episode(self, carry: Carry, observation: Observation) -> Carry:
        return carry._replace(observation=observation)

    def begin_option(self, params: None, carry: Carry, time: Array, noise: None) -> Carry:
        return carry._replace(steps=jnp.int32(0))

    def act(self, carry: Carry, noise: Array) -> Array:
        state = self.fixed.state_types.unpack(carry.state)
        return _act(self._own, state, carry.observation, key_from(noise[:2]))

    def learn(
        self, carry: Carry, action: Array, outcome: Outcome, noise: Array
    ) -> tuple[Carry, Array, Metrics]:
        types, steps = self.fixed.state_types, carry.steps + 1
        step = types.unpack(carry.state), carry.observation, action, outcome
        state = types.pack(_call(self._own, "learn", *step, key_from(noise[2:])))
        metrics = _metrics(self._own, *step) if hasattr(self._own, "metrics") else {}
        return Carry(state, outcome.observation, steps), steps >= OPTION_STEPS, metrics

    def store(self, carry: Carry) -> Carry:
        return carry

    def end_option(self, params: None, carry: Carry, ended: Array) -> tuple[None, Metrics]:
        return None, {}

    @property
    def _own(self) -> Any:
        return self.fixed.template.make(self.settings)


def _call(agent: Any, method: str, *arguments: Any) -> Any:
    return call(agent, method, SIGNATURES[method], *arguments)


def _act(agent: Any, *arguments: Any) -> Array:
    what = f"The action from {type(agent).__name__}.act"
    return scalar(_call(agent, "act", *arguments), what, "biu", "one whole number").astype(
        jnp.int32
    )


def _metrics(agent: Any, *arguments: Any) -> Metrics:
    found, what = call(agent, "metrics", METRICS, *arguments), f"{type(agent).__name__}.metrics"
    if not isinstance(found, dict):
        raise InputError(f"{what} should return a dict from names to numbers.")
    means = {name: x if isinstance(x, Mean) else Mean(x) for name, x in found.items()}
    return {
        name: Mean._make(scalar(x, f"{name} from {what}", "biuf", "one number") for x in mean)
        for name, mean in means.items()
    }
