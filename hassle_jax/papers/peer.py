"""PQN (Gallici et al., 2024) from rejax, as a modern flat learner. It needs the `bench` extra."""

import time
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from importlib.util import find_spec

import jax
import numpy as np
from pydantic import BaseModel, ConfigDict

from envs_jax.office import Office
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
    beside: str = ""  # the hash of the run whose world it shares


def available() -> bool:
    return find_spec("rejax") is not None


def train(env: Office, s: PqnSettings, seeds: range, steps: int, intervals: int) -> PeerRun:
    """Intervals are rounded up to whole iterations. Like ours, each seed takes one thread."""
    from rejax import PQN

    from hassle_jax.papers.peer_env import Counting

    batch = s.num_envs * s.num_steps
    every = -(-steps // (intervals * batch)) * batch
    learner = PQN.create(
        env=Counting(env, s.place_scale),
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
