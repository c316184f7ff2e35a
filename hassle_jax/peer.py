"""PQN (Gallici et al., 2024) from rejax, as a modern flat learner. It needs the `bench` extra."""

import time
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from pydantic import BaseModel, ConfigDict

from envs_jax.arrays import select
from envs_jax.interface import Environment, Observation
from envs_jax.noise import Sampler
from hassle_jax.run.placement import usable_cores


class PqnSettings(BaseModel):
    """By rejax's names, but for `place_scale`."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    num_envs: int
    num_steps: int
    num_minibatches: int
    num_epochs: int
    exploration_fraction: float
    learning_rate: float
    gamma: float
    td_lambda: float
    eps_end: float
    place_scale: float  # factor on the raw distances, which it gets beside HASSLE's features


class PeerRun(BaseModel):
    settings: PqnSettings
    first_seed: int
    every: int
    goals: list[list[int]]  # by seed and interval, exploration included
    train_seconds: float
    cores: int
    rejax: str


def available() -> bool:
    return find_spec("rejax") is not None


class _State(NamedTuple):
    world: Any
    goals: Array


class _Adapter:
    """One of our environments as rejax steps it: it resets itself, and counts its goals."""

    default_params = None

    def __init__(self, env: Environment, place_scale: float) -> None:
        self.env, self.place_scale = env, place_scale

    def action_space(self, params: None) -> Any:
        from gymnax.environments import spaces

        return spaces.Discrete(self.env.spec.actions)

    def observation_space(self, params: None) -> Any:
        return jax.eval_shape(self.reset, jax.random.key(0), None)[0]

    def reset(self, key: Array, params: None) -> tuple[Array, _State]:
        world, observation = self.env.reset(_draw(self.env.reset_noise, key))
        return self._inputs(observation), _State(world, jnp.int32(0))

    def step(self, key: Array, state: _State, action: Array, params: None) -> tuple[Any, ...]:
        for_step, for_reset = jax.random.split(key)
        world, outcome = self.env.step(state.world, action, _draw(self.env.step_noise, for_step))
        first, fresh = self.reset(for_reset, None)
        done = outcome.terminated | outcome.truncated
        inputs, world = select(
            done, (first, fresh.world), (self._inputs(outcome.observation), world)
        )
        return inputs, _State(world, state.goals + outcome.goal), outcome.reward, done, {}

    def _inputs(self, observation: Observation) -> Array:
        return jnp.concatenate([observation.features, self.place_scale * observation.place])


def train(env: Environment, s: PqnSettings, seeds: range, steps: int, intervals: int) -> PeerRun:
    """Intervals are rounded up to whole iterations. Like ours, each seed takes one thread."""
    from rejax import PQN

    batch = s.num_envs * s.num_steps
    every = -(-steps // (intervals * batch)) * batch
    learner = PQN.create(
        env=_Adapter(env, s.place_scale),
        total_timesteps=-(-steps // every) * every,
        eval_freq=every,
        **s.model_dump(exclude={"place_scale"}),
    ).replace(eval_callback=lambda _, state, key: state.env_state.goals.sum())
    keys = [jax.random.PRNGKey(seed) for seed in seeds]
    program = jax.jit(lambda key: learner.train(key)[1]).lower(keys[0]).compile()
    began, cores = time.perf_counter(), min(usable_cores(), len(seeds))
    with ThreadPoolExecutor(cores) as pool:
        goals = list(pool.map(lambda key: np.diff(program(key)).tolist(), keys))
    return PeerRun(
        settings=s,
        first_seed=seeds[0],
        every=every,
        goals=goals,
        train_seconds=time.perf_counter() - began,
        cores=cores,
        rejax=version("rejax"),
    )


def _draw(sampler: Sampler, key: Array) -> Any:
    return sampler.draw(jax.random.bits(key, (sampler.words,)))
