"""The work that is timed, each piece in a process of its own: `jobs.py NAME JSON`."""

import json
import sys
import time
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

import hassle_jax
from envs_jax.noise import Sampler, below
from envs_jax.office import Office
from hassle_jax.common.extent import Extent
from hassle_jax.run.loop import Loop
from hassle_jax.run.placement import Placement
from hassle_jax.run.runner import Runner


class Wanderer(NamedTuple):
    """Acts at random, and adds up what it observes so that the compiler cannot drop the sensors."""

    option_noise = Sampler(0, lambda words: None)
    step_noise = Sampler(1, lambda words: below(words[0], 3))

    def init(self, key):
        return None, (jnp.zeros(16), jnp.zeros(4))

    def begin_episode(self, carry, observation):
        return carry[0] + observation.features, carry[1] + observation.place

    def begin_option(self, params, carry, time, noise):
        return carry

    def act(self, carry, noise):
        return noise

    def learn(self, carry, action, outcome, noise):
        return self.begin_episode(carry, outcome.observation), jnp.bool(False), {}

    def store(self, carry):
        return carry

    def end_option(self, params, carry, ended):
        return params, {}


def train(agent: str, seeds: int, steps: int, **placement) -> dict:
    if agent != "simulator":
        env = "office-aliased" if agent == "hassle-lstm" else "office"
        options = {"env": env, "preset": "paper", "seeds": seeds, "steps": steps} | placement
        facts = hassle_jax.train(agent, progress=False, **options).facts
        return dict(facts, rate=facts.steps_per_second)
    extent = Extent.resolve({"seeds": seeds, "steps": steps})
    runner = Runner([Loop(Office.build(), Wanderer())], extent, Placement.choose(**placement))
    runner.compile()
    began = time.perf_counter()
    runner.curves()
    rate = seeds * steps / (time.perf_counter() - began)
    return {"rate": rate, "compile_seconds": runner.compile_seconds}


def pure(agent: str, path: str, **options) -> dict:
    """`train`; `make_train` over seeds, and over a setting too; and `train` with metrics."""
    seeds, steps = jnp.arange(4), 1_000_000
    train = hassle_jax.make_train(agent, steps=steps, **options)
    values = train.config.settings[path] * jnp.array([0.9, 1.1])

    def by_runner(metrics: bool) -> float:
        sizes = {"seeds": len(seeds), "steps": steps, "cores": 1, "progress": False}
        return hassle_jax.train(agent, metrics=metrics, **sizes, **options).facts.steps_per_second

    def with_value(x):
        return jax.vmap(lambda seed: train(seed, {path: x}))(seeds)

    total = len(seeds) * steps
    over_seeds = total / _seconds(jax.vmap(train), seeds)
    over_both = len(values) * total / _seconds(jax.vmap(with_value), values)
    by_runner(False)  # a process's first run is slower, which would flatter the ratios
    return {"rates": [by_runner(False), over_seeds, over_both, by_runner(True)]}


def sweep(dry: bool = False, **keys) -> dict:
    if dry:
        return {"train_seconds": hassle_jax.dry_run(keys).train_seconds}
    return dict(hassle_jax.sweep(keys, progress=False).facts)


def gymnax(environments: int, steps: int) -> dict:
    """Random actions on FourRooms under `vmap` and `scan`, with keys and actions drawn in bulk."""
    import gymnax

    env, params = gymnax.make("FourRooms-misc")
    block = 100

    def step(carry, noise):
        state, total = carry
        observation, state, *_ = env.step(noise[0], state, noise[1], params)
        return (state, total + observation), None

    def run_block(carry, key):
        actions = jax.random.bits(key, (block, environments)).astype(jnp.int32) & 3
        keys = jax.random.split(key, (block, environments))
        return jax.lax.scan(jax.vmap(step), carry, (keys, actions))[0], None

    def run(key):
        observation, state = jax.vmap(env.reset, (0, None))(
            jax.random.split(key, environments), params
        )
        return jax.lax.scan(run_block, (state, observation), jax.random.split(key, steps // block))[
            0
        ]

    return {"rate": environments * steps / _seconds(run, jax.random.key(0))}


def pqn(seeds: int, steps: int) -> dict:
    """rejax's PQN with its defaults on FourRooms, without evaluation, under `vmap`."""
    from rejax import PQN

    learner = PQN.create(env="FourRooms-misc", total_timesteps=steps, eval_freq=steps)
    learner = learner.replace(eval_callback=lambda *_: ())
    keys = jax.random.split(jax.random.PRNGKey(0), seeds)
    return {"rate": seeds * steps / _seconds(jax.vmap(learner.train), keys)}


def gymnasium(id: str, steps: int) -> dict:
    import gymnasium

    env, actions = gymnasium.make(id), np.random.default_rng(0).integers(3, size=steps).tolist()
    env.reset(seed=0)
    env.step(0)
    began = time.perf_counter()
    for action in actions:
        if any(env.step(action)[2:4]):
            env.reset()
    return {"rate": steps / (time.perf_counter() - began)}


def device() -> dict:
    return {"platform": jax.default_backend()}


def _seconds(function, argument) -> float:
    """Without compilation."""
    compiled = jax.jit(function).lower(argument).compile()
    began = time.perf_counter()
    jax.block_until_ready(compiled(argument))
    return time.perf_counter() - began


print(json.dumps(globals()[sys.argv[1]](**json.loads(sys.argv[2]))))
