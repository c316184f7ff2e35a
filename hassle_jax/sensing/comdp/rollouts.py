"""Episodes of an online policy. An episode's noise depends on the seed and its number alone."""

import math
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from envs_jax._xla.arrays import read
from envs_jax._xla.compiling import after_reading, as_one_function
from envs_jax._xla.devices import host
from envs_jax.sensing.comdp import Comdp
from envs_jax.sensing.simulator import Simulator
from hassle_jax.common.progress import progress_bar
from hassle_jax.run.placement import Placement
from hassle_jax.run.randomness import uniforms
from hassle_jax.sensing.comdp.narrow import Narrow
from hassle_jax.sensing.comdp.policy import Beliefs, Policy
from hassle_jax.sensing.comdp.tails import Tally
from hassle_jax.sensing.comdp.wide import Wide

EPISODES, FEWEST = 1000, 32
BUDGET = 30e9  # of effort; the default number of episodes stays within it
SMALL = 5000  # effort of a wide step, below which no other way is tried
PILOTS, PILOT_STEPS = 2, 200
MAX_HORIZON, GROWTH = 100_000, 10


class Job(NamedTuple):
    beliefs: Beliefs
    policy: Policy
    world: Simulator
    seed: Array  # u32[]
    horizon: Array  # i32[]
    log_discount: Array  # f32[]
    at_end: Array  # f32[2, states]: whether anything can still happen there, and the value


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
    values: np.ndarray | None = None  # f64[states], under that discount; by default those of `q`

    def run(self, episodes: int | None, progress: bool = False) -> Tally:
        beliefs, effort = self._tracking()
        return self.waves(beliefs, episodes or _affordable(effort), progress)

    def run_to_the_end(self, episodes: int | None, progress: bool = False) -> tuple[Tally, int]:
        """Lengthens the horizon until the tails are slight, stop shrinking or cost too much."""
        tally, horizon = self.run(episodes, progress), self.horizon
        while tally.cut_short and horizon < MAX_HORIZON:
            longer = self._replace(horizon=min(GROWTH * horizon, MAX_HORIZON))
            beliefs, effort = longer._tracking()
            count = episodes or _affordable(effort)
            if count * effort > GROWTH * BUDGET:
                break
            before, tally, horizon = tally, longer.waves(beliefs, count, progress), longer.horizon
            if not tally.nearer_the_end(before):
                break
        return tally, horizon

    def _tracking(self) -> tuple[Beliefs, float]:
        """The way that takes less work, and an episode's effort. That is counted, never timed."""
        per_step, wide = Wide.effort_for(self.model), True
        effort, on_cpu = per_step * self.horizon, self.placement.devices[0].platform == "cpu"
        if per_step > SMALL and (on_cpu or math.isinf(per_step)):
            narrow = Narrow.build(self.model, self.q)
            pilots = self._replace(horizon=min(self.horizon, PILOT_STEPS)).waves(narrow, PILOTS)
            steps = np.where(pilots.unfinished, self.horizon, pilots.steps).mean()
            theirs = pilots.effort.sum() / max(pilots.steps.sum(), 1)
            effort, wide = steps * min(per_step, theirs), per_step < theirs
        lanes = (64 if per_step > SMALL else 256) if on_cpu else 1024
        return Wide.build(self.model, self.q, lanes) if wide else narrow, effort

    def waves(self, beliefs: Beliefs, episodes: int, progress: bool = False) -> Tally:
        policy = Policy._make(
            [self.model.costs.astype(np.float32), np.float32(self.model.discount)]
        )
        values = self.q.max(axis=1) if self.values is None else self.values
        numbers = (
            np.uint32(self.seed),
            np.int32(self.horizon),
            np.float32(math.log(max(self.discount, 1e-100))),
            np.array([self.model.going, values], np.float32),
        )
        device = self.placement.devices[0]
        device = host() if beliefs.lanes == 1 and device.platform != "cpu" else device
        job = jax.device_put(
            Job._make([beliefs, policy, Simulator.of(self.model), *numbers]), device
        )
        with jax.default_device(device), jax.default_matmul_precision("highest"):  # keeps TF32 out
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


def _affordable(effort: float) -> int:
    return int(np.clip(BUDGET / max(effort, 1), FEWEST, EPISODES))


@partial(jax.jit, static_argnums=2)
def _wave(job: Job, first: Array, looks: bool) -> Array:
    run = partial(_episodes, looks=looks)
    return jnp.stack((as_one_function(run) if job.beliefs.lanes == 1 else run)(job, first))


def _episodes(job: Job, first: Array, looks: bool) -> Tally:
    """A step earns the reward that the belief expects. That has the true mean, and less noise."""
    beliefs, policy, world, seed, horizon, log_discount, at_end = job
    episodes = first + jnp.arange(beliefs.lanes, dtype=jnp.uint32)

    def noise(step: Array) -> Array:
        return jax.vmap(lambda episode: uniforms(seed, episode, step, 2))(episodes)

    def advance(x: Progress) -> Progress:
        work, means = beliefs.predict(x.work)
        (reward, q), going = jnp.split(means[:-1], 2), (means[-1] > 0) & (x.tally.unfinished > 0)
        work, replies = beliefs.replies(work) if looks else (work, None)
        action, sensor = jax.vmap(policy.choose, -1)(reward, q, replies)
        state, signal = jax.vmap(world.step)(x.state, action, sensor, noise(x.step + 1))
        earned = jax.vmap(read, -1)(reward, action) - policy.cost[sensor]
        weight = going * jnp.exp(x.step * log_discount)
        gain = weight * earned + x.lost
        tally = x.tally._replace(
            steps=x.tally.steps + going,
            looks=x.tally.looks + (going & (sensor > 0)),
            unfinished=jnp.float32(going),
            effort=x.tally.effort + beliefs.effort(work),
            returns=x.tally.returns + gain,
            gross=x.tally.gross + weight * jnp.abs(earned),
            late=x.tally.late + (x.step >= horizon // 2) * weight * earned,
            duration=x.tally.duration + weight * means[-1],
        )
        work = beliefs.update(work, action, signal)
        return Progress(work, state, x.step + 1, gain - (tally.returns - x.tally.returns), tally)

    zeros, step = jnp.zeros(beliefs.lanes, jnp.float32), jnp.int32(0)
    state = jax.vmap(world.reset)(noise(step))
    tally = Tally(*[zeros] * len(Tally._fields))._replace(unfinished=zeros + 1)
    work, _, step, _, tally = lax.while_loop(
        lambda x: (x.step < horizon) & (x.tally.unfinished.sum() > 0),
        advance,
        Progress(beliefs.begin(), state, step, zeros, tally),
    )
    weight = tally.unfinished * jnp.exp(step * log_discount)
    going, ceiling = (weight * beliefs.mean(work, x) for x in at_end)
    return tally._replace(
        going=going, ceiling=ceiling, steps=after_reading((job, first), tally.steps)
    )
