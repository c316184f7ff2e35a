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
from hassle_jax.sensing.comdp.dense_beliefs import DenseBeliefs
from hassle_jax.sensing.comdp.policy import BeliefTracker, Policy
from hassle_jax.sensing.comdp.sparse_beliefs import SparseBeliefs
from hassle_jax.sensing.comdp.tails import EpisodeStats

EPISODES, MIN_EPISODES = 1000, 32
BUDGET = 30e9  # of effort; the default number of episodes stays within it
SMALL = 5000  # effort of a dense step, below which sparse beliefs are not tried
PILOTS, PILOT_STEPS = 2, 200
MAX_HORIZON, GROWTH = 100_000, 10


class Inputs(NamedTuple):
    tracker: BeliefTracker
    policy: Policy
    world: Simulator
    seed: Array  # u32[]
    horizon: Array  # i32[]
    log_discount: Array  # f32[]
    at_end: Array  # f32[2, states]: whether anything can still happen there, and the value


class Carry(NamedTuple):
    beliefs: Any
    state: Array  # i32[batch]
    step: Array  # i32[]
    compensation: Array  # f32[batch], for rounding in the returns (Kahan summation)
    stats: EpisodeStats


class Rollouts(NamedTuple):
    """`two_step` chooses the two-step lookahead over QMDP."""

    model: Comdp
    q: np.ndarray
    two_step: bool
    horizon: int
    discount: float  # of the returns
    seed: int
    placement: Placement
    values: np.ndarray | None = None  # f64[states], under that discount; by default those of `q`

    def run(self, episodes: int | None, progress: bool = False) -> EpisodeStats:
        tracker, effort = self._tracker()
        return self.simulate(tracker, episodes or _affordable(effort), progress)

    def run_to_the_end(
        self, episodes: int | None, progress: bool = False
    ) -> tuple[EpisodeStats, int]:
        """Lengthens the horizon until the tails are small, stop shrinking or cost too much."""
        stats, horizon = self.run(episodes, progress), self.horizon
        while stats.cut_short and horizon < MAX_HORIZON:
            longer = self._replace(horizon=min(GROWTH * horizon, MAX_HORIZON))
            tracker, effort = longer._tracker()
            count = episodes or _affordable(effort)
            if count * effort > GROWTH * BUDGET:
                break
            before = stats
            stats = longer.simulate(tracker, count, progress)
            horizon = longer.horizon
            if not stats.nearer_the_end(before):
                break
        return stats, horizon

    def _tracker(self) -> tuple[BeliefTracker, float]:
        """The cheaper tracker, and an episode's effort, which is counted and never timed."""
        per_step, dense = DenseBeliefs.effort_for(self.model), True
        effort, on_cpu = per_step * self.horizon, self.placement.devices[0].platform == "cpu"
        if per_step > SMALL and (on_cpu or math.isinf(per_step)):
            sparse = SparseBeliefs.build(self.model, self.q)
            pilots = self._replace(horizon=min(self.horizon, PILOT_STEPS)).simulate(sparse, PILOTS)
            steps = np.where(pilots.unfinished, self.horizon, pilots.steps).mean()
            sparse_effort = pilots.effort.sum() / max(pilots.steps.sum(), 1)
            effort, dense = steps * min(per_step, sparse_effort), per_step < sparse_effort
        batch_size = (64 if per_step > SMALL else 256) if on_cpu else 1024
        return DenseBeliefs.build(self.model, self.q, batch_size) if dense else sparse, effort

    def simulate(
        self, tracker: BeliefTracker, episodes: int, progress: bool = False
    ) -> EpisodeStats:
        policy = Policy._make(
            [self.model.costs.astype(np.float32), np.float32(self.model.discount)]
        )
        values = self.q.max(axis=1) if self.values is None else self.values
        numbers = (
            np.uint32(self.seed),
            np.int32(self.horizon),
            np.float32(math.log(max(self.discount, 1e-100))),
            np.array([self.model.nonterminal, values], np.float32),
        )
        device = self.placement.devices[0]
        device = host() if tracker.batch_size == 1 and device.platform != "cpu" else device
        inputs = jax.device_put(
            Inputs._make([tracker, policy, Simulator.of(self.model), *numbers]), device
        )
        with jax.default_device(device), jax.default_matmul_precision("highest"):  # keeps TF32 out
            compiled = _batch.lower(inputs, np.uint32(0), self.two_step).compile()
        firsts = range(0, episodes, tracker.batch_size)
        pool = ThreadPoolExecutor(self.placement.cores)
        try:
            batches = pool.map(lambda first: np.asarray(compiled(inputs, np.uint32(first))), firsts)
            done = list(
                progress_bar(batches, total=len(firsts), delay=2, leave=False, disable=not progress)
            )
        finally:
            pool.shutdown(cancel_futures=True)
        return EpisodeStats(*np.concatenate(done, axis=1, dtype=float)[:, :episodes])


def _affordable(effort: float) -> int:
    return int(np.clip(BUDGET / max(effort, 1), MIN_EPISODES, EPISODES))


@partial(jax.jit, static_argnums=2)
def _batch(inputs: Inputs, first: Array, two_step: bool) -> Array:
    run = partial(_episodes, two_step=two_step)
    return jnp.stack(
        (as_one_function(run) if inputs.tracker.batch_size == 1 else run)(inputs, first)
    )


def _episodes(inputs: Inputs, first: Array, two_step: bool) -> EpisodeStats:
    """A step earns the reward that the belief expects. That has the true mean, and less noise."""
    tracker, policy, world, seed, horizon, log_discount, at_end = inputs
    episodes = first + jnp.arange(tracker.batch_size, dtype=jnp.uint32)

    def noise(step: Array) -> Array:
        return jax.vmap(lambda episode: uniforms(seed, episode, step, 2))(episodes)

    def advance(x: Carry) -> Carry:
        beliefs, means = tracker.predict(x.beliefs)
        reward, q = jnp.split(means[:-1], 2)
        nonterminal = (means[-1] > 0) & (x.stats.unfinished > 0)
        beliefs, next_values = tracker.next_values(beliefs) if two_step else (beliefs, None)
        action, sensor = jax.vmap(policy.choose, -1)(reward, q, next_values)
        state, signal = jax.vmap(world.step)(x.state, action, sensor, noise(x.step + 1))
        earned = jax.vmap(read, -1)(reward, action) - policy.cost[sensor]
        weight = nonterminal * jnp.exp(x.step * log_discount)
        gain = weight * earned + x.compensation
        stats = x.stats._replace(
            steps=x.stats.steps + nonterminal,
            sensor_steps=x.stats.sensor_steps + (nonterminal & (sensor > 0)),
            unfinished=jnp.float32(nonterminal),
            effort=x.stats.effort + tracker.effort(beliefs),
            returns=x.stats.returns + gain,
            absolute_returns=x.stats.absolute_returns + weight * jnp.abs(earned),
            late_returns=x.stats.late_returns + (x.step >= horizon // 2) * weight * earned,
            duration=x.stats.duration + weight * means[-1],
        )
        beliefs = tracker.update(beliefs, action, signal)
        return Carry(beliefs, state, x.step + 1, gain - (stats.returns - x.stats.returns), stats)

    zeros, step = jnp.zeros(tracker.batch_size, jnp.float32), jnp.int32(0)
    state = jax.vmap(world.reset)(noise(step))
    stats = EpisodeStats(*[zeros] * len(EpisodeStats._fields))._replace(unfinished=zeros + 1)
    beliefs, _, step, _, stats = lax.while_loop(
        lambda x: (x.step < horizon) & (x.stats.unfinished.sum() > 0),
        advance,
        Carry(tracker.begin(), state, step, zeros, stats),
    )
    weight = stats.unfinished * jnp.exp(step * log_discount)
    nonterminal, final_value = (weight * tracker.mean(beliefs, x) for x in at_end)
    return stats._replace(
        nonterminal=nonterminal,
        final_value=final_value,
        steps=after_reading((inputs, first), stats.steps),
    )
