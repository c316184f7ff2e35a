"""Users' agents, as learners."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from envs_jax._config.errors import InputError
from envs_jax._config.settings import Settings
from envs_jax.interface import Environment, Outcome, Spec
from envs_jax.own.calling import explained, require_methods
from envs_jax.own.fields import Template
from envs_jax.wrapper import Wrapper
from hassle_jax.common.agent import Agent
from hassle_jax.registry import own_code
from hassle_jax.registry.learners import Learner
from hassle_jax.registry.own_agent import OwnAgent
from hassle_jax.registry.worlds import Groups
from hassle_jax.run.lockstep import play_round
from hassle_jax.run.loop import Loop
from hassle_jax.run.programs import as_32_bit
from hassle_jax.run.randomness import Clock

OPTION_METHODS = {
    "begin_option": "params, carry, time, noise",
    "end_option": "params, carry, ended",
}
OWN = "own"  # the one preset: its fields as they are


class OwnLearner(Learner):
    def __init__(self, agent: Any) -> None:
        agent = own_code.instance_of(agent)
        template = Template(agent)
        build = _ready if hasattr(agent, "build") else OwnAgent.build
        super().__init__(type(agent).__name__, partial(build, template), {OWN: template.settings})
        self._digests = Digests(self.name, agent)

    def preset(self, name: str) -> str:
        return OWN

    def join(self, groups: Groups, env: Environment) -> Loop:
        return super().join(groups, Guarded(env))

    def code(self, groups: Groups, env: Callable[[], Environment]) -> str:
        shapes = jax.tree.structure(groups["agent"])
        return self._digests.of(shapes, env(), partial(super().join, groups))


class Digests:
    """Hashes of a user's agent: one for each kind of program, as a sweep may have many runs."""

    def __init__(self, name: str, *owners: Any) -> None:
        self._name, self._owners = name, owners
        self._known: dict[Any, str] = {}

    def of(self, shapes: Any, env: Environment, join: Callable[[Environment], Loop]) -> str:
        if (kind := (shapes, repr(env.spec))) not in self._known:
            loop = as_32_bit(join(env))
            self._known[kind] = own_code.digest(
                self._name, self._owners, _round, loop, np.uint32(0)
            )
        return self._known[kind]


def require_presets(learners: Iterable[Learner], *presets: str) -> None:
    """Refuses a choice of preset that no agent could follow."""
    chosen = sorted(set(presets) - {"tuned", OWN})
    if chosen and all(isinstance(x, OwnLearner) for x in learners):
        raise InputError(
            f"Your own agent has no presets, so {chosen[0]!r} would have no effect. Leave the "
            "preset out, and change the agent's fields as settings.",
            "preset",
        )


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Guarded(Wrapper):
    """An action out of range earns a NaN, at which the runner stops."""

    def step(self, state: Any, action: Array, noise: Any) -> tuple[Any, Outcome]:
        state, outcome = self.env.step(state, action, noise)
        lawful = (action >= 0) & (action < self.spec.actions)
        return state, outcome._replace(reward=jnp.where(lawful, outcome.reward, jnp.nan))


def _ready(template: Template, settings: Settings, spec: Spec) -> Agent:
    """An agent that is written to our own interface."""
    with explained(f"{type(template.original).__name__}.build(spec)"):
        agent: Agent = template.make(settings).build(spec)
    require_methods(agent, OPTION_METHODS, "a `hassle_jax.interface.Agent`")
    return agent


def _round(loop: Loop, seed: Array) -> Any:
    state = jax.lax.optimization_barrier(loop.init(seed))
    return play_round(loop, Clock(seed, seed), jnp.int32(1), state, loop.zeros(), 1)
