"""Episodes of an online policy. An episode's noise depends on the seed and its number alone."""

import math
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from envs_jax.arrays import read
from envs_jax.compiling import after_reading, as_one_function
from envs_jax.noise import uniform
from envs_jax.sensing.comdp import Comdp
from envs_jax.sensing.simulator import Simulator
from hassle_jax.progress import progress_bar
from hassle_jax.run.placement import Placement
from hassle_jax.run.randomness import threefry
from hassle_jax.sensing.comdp.narrow import Narrow
from hassle_jax.sensing.comdp.policy import Beliefs, Policy
from hassle_jax.sensing.comdp.wide import Wide

EPISODES, FEWEST = 1000, 32
BUDGET = 30e9  # of effort; the default number of episodes stays within it
SMALL = 5000  # effort of a wide step, below which no other way is tried
PILOTS, PILOT_STEPS = 2, 200


class Tally(NamedTuple):
    """Each is f32[episodes]."""

    returns: Any
    steps: Any
    looks: Any
    unfinished: Any  # 1 if the horizon cut it off
    effort: Any


class Job(NamedTuple):
    beliefs: Beliefs
    policy: Policy
    world: Simulator
    seed: Array  # u32[]
    horizon: Array  # i32[]
    log_discount: Array  # f32[]


class Progress(NamedTuple):
    work: Any
    state: Array  # i32[lanes]
    step: Array  # i32[]
    lost: Array  # f32[lanes], to rounding in the returns (Kahan's sum)
    tally: Tally


class Rollouts(NamedTuple):
    """`looks` chooses the two-step lookahead over QMDP."""

    model: Comdp
    q: np.ndarray
    looks: bool
    horizon: int
    discount: float  # of the returns
    seed: int
    placement: Placement

    def run(self, episodes: int | None, progress: bool = False) -> Tally:
        """Tracks beliefs in the way that takes less work. That is counted, never timed."""
        per_step, wide = Wide.effort_for(self.model), True
        effort, on_cpu = per_step * self.horizon, self.placement.devices[0].platform == "cpu"
        if per_step > SMALL and (on_cpu or math.isinf(per_step)):
            narrow = Narrow.build(self.model, self.q)
            pilots = self._replace(horizon=min(self.horizon, PILOT_STEPS)).waves(narrow, PILOTS)
            steps = np.where(pilots.unfinished, self.horizon, pilots.steps).mean()
            theirs = pilots.effort.sum() / max(pilots.steps.sum(), 1)
            effort, wide = steps * min(per_step, theirs), per_step < theirs
        episodes = episodes or int(np.clip(BUDGET / max(effort, 1), FEWEST, EPISODES))
        lanes = (64 if per_step > SMALL else 256) if on_cpu else 1024
        return self.waves(
            Wide.build(self.model, self.q, lanes) if wide else narrow, episodes, progress
        )

    def waves(self, beliefs: Beliefs, episodes: int, progress: bool = False) -> Tally:
        policy = Policy._make(
            [self.model.costs.astype(np.float32), np.float32(self.model.discount)]
        )
        numbers = (
            np.uint32(self.seed),
            np.int32(self.horizon),
            np.float32(math.log(max(self.discount, 1e-100))),
        )
        device = (
            jax.local_devices(backend="cpu")[0] if beliefs.lanes == 1 else self.placement.devices[0]
        )
        job = jax.device_put(
            Job._make([beliefs, policy, Simulator.of(self.model), *numbers]), device
        )
        with jax.default_matmul_precision("highest"):  # keeps TF32 out
            wave = _wave.lower(job, np.uint32(0), self.looks).compile()
        firsts, pool = range(0, episodes, beliefs.lanes), ThreadPoolExecutor(self.placement.cores)
        try:
            tallies = pool.map(lambda first: np.asarray(wave(job, np.uint32(first))), firsts)
            done = list(
                progress_bar(tallies, total=len(firsts), delay=2, leave=False, disable=not progress)
            )
        finally:
            pool.shutdown(cancel_futures=True)
        return Tally(*np.concatenate(done, axis=1, dtype=float)[:, :episodes])


@partial(jax.jit, static_argnums=2)
def _wave(job: Job, first: Array, looks: bool) -> Array:
    run = partial(_episodes, looks=looks)
    return jnp.stack((as_one_function(run) if job.beliefs.lanes == 1 else run)(job, first))


def _episodes(job: Job, first: Array, looks: bool) -> Tally:
    """A step earns the reward that the belief expects. That has the true mean, and less noise."""
    beliefs, policy, world, seed, horizon, log_discount = job
    episodes = first + jnp.arange(beliefs.lanes, dtype=jnp.uint32)

    def noise(step: Array) -> Array:
        return uniform(jnp.stack(threefry(seed, jnp.uint32(0), episodes, jnp.uint32(step)), axis=1))

    def advance(x: Progress) -> Progress:
        work, means = beliefs.predict(x.work)
        (reward, q), going = jnp.split(means[:-1], 2), (means[-1] > 0) & (x.tally.unfinished > 0)
        work, replies = beliefs.replies(work) if looks else (work, None)
        action, sensor = jax.vmap(policy.choose, -1)(reward, q, replies)
        state, signal = jax.vmap(world.step)(x.state, action, sensor, noise(x.step + 1))
        earned = jax.vmap(read, -1)(reward, action) - policy.cost[sensor]
        gain = going * jnp.exp(x.step * log_discount) * earned + x.lost
        tally = Tally(
            x.tally.returns + gain,
            x.tally.steps + going,
            x.tally.looks + (going & (sensor > 0)),
            jnp.float32(going),
            x.tally.effort + beliefs.effort(work),
        )
        work = beliefs.update(work, action, signal)
        return Progress(work, state, x.step + 1, gain - (tally.returns - x.tally.returns), tally)

    zeros, step = jnp.zeros(beliefs.lanes, jnp.float32), jnp.int32(0)
    state, tally = jax.vmap(world.reset)(noise(step)), Tally(zeros, zeros, zeros, zeros + 1, zeros)
    tally = lax.while_loop(
        lambda x: (x.step < horizon) & (x.tally.unfinished.sum() > 0),
        advance,
        Progress(beliefs.begin(), state, step, zeros, tally),
    ).tally
    return tally._replace(steps=after_reading((job, first), tally.steps))
