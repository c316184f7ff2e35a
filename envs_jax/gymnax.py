"""The office as a gymnax environment (0.0.9 or 1.x), for libraries such as rejax."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import jax.numpy as jnp
from flax import struct
from gymnax.environments import environment, spaces
from jax import Array

from envs_jax.interface import Observation
from envs_jax.office import Office, OfficeMap, OfficeSettings, make
from envs_jax.office.env import FEATURE_RANGE, OfficeState
from envs_jax.office.layout import GOAL_CELL
from envs_jax.office.maps import Goal

# Before version 1, the `done` of `step_env` also covers the time limit.
LIMIT_IS_DONE = not hasattr(environment.Environment, "is_truncated")
PAPER = OfficeSettings()
TRACED = "slip", "sonar_noise", "bit_noise", "goal_reward", "step_reward"


@struct.dataclass
class EnvState(environment.EnvState):
    time: Array
    cell: Array
    heading: Array


@struct.dataclass
class EnvParams(environment.EnvParams):
    max_steps_in_episode: int = PAPER.timeout
    slip: float = PAPER.slip
    sonar_noise: float = PAPER.sonar_noise
    bit_noise: float = PAPER.bit_noise
    goal_reward: float = PAPER.goal_reward
    step_reward: float = PAPER.step_reward


class OfficeEnv(environment.Environment):
    """The observation is the office's `features`. `info["goal"]` is true on reaching the goal."""

    def __init__(self, office: Office) -> None:
        self.office = office

    @classmethod
    def make(
        cls, map: str | Path | OfficeMap = "office", goal: Goal | None = None, **settings: Any
    ) -> tuple[Self, EnvParams]:
        """Like `gymnax.make`. `settings` are the office's, such as `slip=0.1`."""
        env = cls(make(map, goal, **settings))
        return env, env.default_params

    @property
    def default_params(self) -> EnvParams:
        s = self.office.settings
        limit = 2**31 - 1 if s.continuing else s.timeout
        return EnvParams(**{x: getattr(s, x) for x in TRACED} | {"max_steps_in_episode": limit})

    @property
    def name(self) -> str:
        return "HassleOffice-v0"

    @property
    def num_actions(self) -> int:
        return self.office.spec.actions

    def action_space(self, params: EnvParams | None = None) -> Any:
        return spaces.Discrete(self.num_actions)

    def observation_space(self, params: EnvParams | None = None) -> Any:
        return spaces.Box(*FEATURE_RANGE, self.inputs(self.office.spec.blank()).shape, jnp.float32)

    def inputs(self, observation: Observation) -> Array:
        """The observation that a learner gets. Override it to add other fields, such as `place`."""
        return observation.features

    def reset_env(self, key: Array, params: EnvParams) -> tuple[Array, EnvState]:
        office = self._with(params)
        state, observation = office.reset(office.reset_noise.sample(key))
        return self.inputs(observation), _outer(state)

    def step_env(self, key: Array, state: Any, action: Array, params: Any) -> tuple[Any, ...]:
        office, inner = self._with(params), OfficeState(state.cell, state.heading, state.time)
        inner, outcome = office.step(inner, action, office.step_noise.sample(key))
        done = outcome.terminated | (outcome.truncated & LIMIT_IS_DONE)
        info = {"discount": 1.0 - outcome.terminated, "goal": outcome.goal}
        return self.inputs(outcome.observation), _outer(inner), outcome.reward, done, info

    def is_terminated(self, state: Any, params: Any) -> Array:
        return state.cell == GOAL_CELL

    def is_truncated(self, state: Any, params: Any) -> Array:
        return state.time >= params.max_steps_in_episode

    def is_terminal(self, state: Any, params: Any) -> Array:
        late = self.is_truncated(state, params)
        return self.is_terminated(state, params) | (late & LIMIT_IS_DONE)

    def discount(self, state: Any, params: Any) -> Array:
        """0 on termination and otherwise 1, even at the time limit, like `info["discount"]`."""
        return jnp.float32(1) - self.is_terminated(state, params)

    def _with(self, params: Any) -> Office:
        changes = {x: getattr(params, x) for x in TRACED} | {"timeout": params.max_steps_in_episode}
        return replace(self.office, settings=self.office.settings.model_copy(update=changes))


def _outer(state: OfficeState) -> EnvState:
    return EnvState(time=state.steps, cell=state.cell, heading=state.heading)
