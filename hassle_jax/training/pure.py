"""Training as pure functions of one seed, for users' own `jax.jit` and `jax.vmap`."""

import math
from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from envs_jax._config.errors import InputError
from envs_jax.office import OfficeMap
from envs_jax.office.maps import Goal
from hassle_jax.common.config import Config
from hassle_jax.common.extent import Extent
from hassle_jax.registry.catalog import choose_learner, choose_world
from hassle_jax.registry.configs import configure
from hassle_jax.registry.own_learners import require_presets
from hassle_jax.registry.traced import checked_numbers, traced_loop
from hassle_jax.run import vectorize
from hassle_jax.run.loop import Loop, State, Sums
from hassle_jax.run.placement import Placement
from hassle_jax.run.plan import Chunk, chunks
from hassle_jax.run.randomness import PAGE

MAX_STEPS = 2**30  # of one call, whose sums are 32-bit


class TrainState(NamedTuple):
    """One seed's agent and environment. It is a pytree."""

    seed: Array  # u32[]
    settings: dict[str, Array]  # those that were given to `init`
    page: Array  # the steps so far, in units of 65,536 and without the rest
    run: State  # the agent's and the environment's

    @property
    def params(self) -> Any:
        """The agent's large tables, such as HASSLE's `high` and `capabilities`, or None."""
        return self.run.params

    @property
    def carry(self) -> Any:
        """The rest of the agent's state. That of your own agent is `carry.state`."""
        return self.run.current.carry


class TrainCurves(NamedTuple):
    """Like `Run.curves`, as JAX arrays. From `advance`, each is one number."""

    episodes: Array  # that ended in each interval
    goals: Array  # reached in it
    steps_per_goal: Array  # an interval with no goal counts one
    mean_length: Array  # of those episodes; NaN if there were none
    mean_return: Array  # likewise
    reward: Array  # summed over the interval
    metrics: dict[str, Array]  # empty without `metrics=True`


class Train:
    """`train(seed, settings=None)` gives `(state, curves)`. So do `init` and then `advance`."""

    def __init__(self, config: Config) -> None:
        self.config, self._loop = config, traced_loop(config, {})
        self._metrics = self._loop.metric_names() if config.metrics else ()
        self._schedule: vectorize.Schedule = vectorize.in_lockstep
        if config.schedule == "nested":
            self._schedule = vectorize.for_cpu(self._with({}), tested=not config.code)
        self._train = jax.jit(self._from_the_start)
        self._advance = jax.jit(self._onwards, static_argnums=1)
        self._init = jax.jit(self._first_state)

    @property
    def step(self) -> np.ndarray:
        """The step at which each interval of the curves ends."""
        return self.config.stops

    def __call__(
        self, seed: ArrayLike, settings: Mapping[str, Any] | None = None
    ) -> tuple[TrainState, TrainCurves]:
        return self._train(*self._arguments(seed, settings))

    def init(self, seed: ArrayLike, settings: Mapping[str, Any] | None = None) -> TrainState:
        """The state before the first step. `settings` are numbers by path, and may be traced."""
        return self._init(*self._arguments(seed, settings))

    def advance(self, state: TrainState, steps: int) -> tuple[TrainState, TrainCurves]:
        """Trains on, and reports on those steps as one interval. `steps` is a Python integer."""
        if not (isinstance(steps, Integral) and 0 < steps <= MAX_STEPS):
            raise InputError(
                f"steps should be a Python integer from 1 to {MAX_STEPS:,}. Under jax.jit, make it "
                "static, as in jax.jit(train.advance, static_argnums=1)."
            )
        if np.shape(state.seed):
            raise InputError("This state holds several seeds. Call advance under jax.vmap.")
        _refuse_checked_shards(state.seed)
        return self._advance(state, int(steps))

    def _arguments(self, seed: Any, settings: Mapping[str, Any] | None) -> tuple[Any, Any]:
        """Whatever is not traced is checked as `train` would check it."""
        if np.shape(seed) or not jnp.issubdtype(getattr(seed, "dtype", type(seed)), np.integer):
            raise InputError(
                "A seed is one whole number, and not a key or an array. For several, write "
                "jax.vmap(train)(jnp.arange(10))."
            )
        if isinstance(seed, Integral):
            seed = np.uint32(
                Extent.resolve({"seeds": 1, "steps": 1, "first_seed": seed}).first_seed
            )
        _refuse_checked_shards(seed)
        return seed, checked_numbers(self.config, settings or {})

    def _first_state(self, seed: Array, settings: dict[str, Array]) -> TrainState:
        seed = seed.astype(jnp.uint32)
        return TrainState(seed, settings, jnp.uint32(0), self._with(settings).init(seed))

    def _from_the_start(
        self, seed: Array, settings: dict[str, Array]
    ) -> tuple[TrainState, TrainCurves]:
        steps, every = self.config.steps, self.config.every
        (chunk,) = chunks(steps, every, steps, slots=len(self.step) + steps // PAGE)
        state, sums = self._run(self._first_state(seed, settings), chunk, steps)
        intervals, spans = chunk.intervals(every), np.diff(self.step, prepend=0)
        sums = jax.tree.map(
            lambda x: jax.ops.segment_sum(x[: len(intervals)], intervals, len(spans)), sums
        )
        return state, self._curves(sums, spans)

    def _onwards(self, state: TrainState, steps: int) -> tuple[TrainState, TrainCurves]:
        pages = jnp.arange(math.ceil(steps / PAGE) + 1, dtype=jnp.int32)
        first = state.run.current.offset - PAGE * pages
        begin, end = jnp.clip(first, 0, PAGE), jnp.clip(first + steps, 0, PAGE)
        chunk: Any = np.int32(len(pages)), state.page + pages.astype(jnp.uint32), begin, end
        state, sums = self._run(state, Chunk(*chunk), steps)
        return state, self._curves(jax.tree.map(lambda x: x.sum(dtype=x.dtype), sums), steps)

    def _run(self, state: TrainState, chunk: Chunk, steps: int) -> tuple[TrainState, Sums]:
        loop, end = self._with(state.settings), state.run.current.offset + steps
        run, sums = vectorize.advance(self._schedule, loop, state.run, state.seed, chunk)
        page = state.page + (end // PAGE).astype(jnp.uint32)
        return state._replace(page=page, run=run.at(end % PAGE)), sums

    def _with(self, settings: Mapping[str, Array]) -> Loop:
        loop = traced_loop(self.config, settings) if settings else self._loop
        return replace(loop, metrics=self._metrics)

    def _curves(self, sums: Sums, spans: ArrayLike) -> TrainCurves:
        def mean(total: Array, count: Array) -> Array:
            return jnp.where(count > 0, jnp.float32(total) / jnp.float32(count), jnp.nan)

        episodes, goals, lengths, returns, reward, totals = sums
        metrics = {name: mean(*x) for name, x in zip(self._metrics, totals, strict=True)}
        per_goal = mean(jnp.asarray(spans), jnp.maximum(goals, 1))
        means = mean(lengths, episodes), mean(returns, episodes)
        return TrainCurves(episodes, goals, per_goal, *means, reward, metrics)


def _refuse_checked_shards(seed: Any) -> None:
    """The inner loops start from constants, which `shard_map` would find not to vary."""
    if isinstance(seed, jax.core.Tracer) and jax.typeof(seed).manual_axis_type.varying:
        raise InputError("Under jax.shard_map, give check_vma=False.")


def make_train(
    agent: Any = "hassle",
    *,
    env: Any = "office",
    map: str | Path | OfficeMap | None = None,
    goal: Goal | None = None,
    preset: str = "tuned",
    settings: Mapping[str, Any] | None = None,
    steps: int = 1_500_000,
    every: int | None = None,
    metrics: bool = False,
    schedule: str = "auto",
) -> Train:
    """A pure function that trains one seed. Put it under your own `jax.jit` and `jax.vmap`.

    Args:
        agent, env, map, goal, preset, settings, steps, every, metrics: As for `train`.
        schedule: "nested" for a CPU, "lockstep" for an accelerator, or "auto" to follow JAX's
            default device.
    """
    extent = Extent.resolve({"seeds": 1, "steps": steps, "every": every, "metrics": metrics})
    if extent.steps > MAX_STEPS:
        raise InputError(
            f"steps = {steps:,}: one call takes at most {MAX_STEPS:,}. Call `advance` in a loop."
        )
    learner, world = choose_learner(agent), choose_world(env, map, goal)
    require_presets([learner], preset)
    schedule = Placement.choose(schedule=schedule).schedule
    return Train(configure(learner, world, preset, settings or {}, schedule, extent))
