"""Compiles a loop, and drives its seeds from the host on every core or on an accelerator."""

import math
import os
import time
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import islice
from typing import Any, NamedTuple

import jax
import numpy as np
from tqdm import tqdm

from envs_jax.errors import InputError
from hassle_jax.overrides import look_up
from hassle_jax.run import lockstep, nested
from hassle_jax.run.curves import Curves
from hassle_jax.run.loop import Loop, State, Sums
from hassle_jax.run.plan import Chunk, chunks

MAX_STATE_BYTES = 4e9
QUICK_COMPILE: dict[str, Any] = {"xla_backend_optimization_level": 0}  # for code that runs once
SCHEDULES = {"nested": nested, "lockstep": lockstep}


class Programs(NamedTuple):
    init: jax.stages.Compiled
    advance: jax.stages.Compiled
    seconds: float  # to trace and compile both


class Result(NamedTuple):
    curves: Curves
    state: State  # NumPy arrays, with the seeds along their first axis
    seconds: float

    @property
    def diverged_seeds(self) -> list[int]:
        """Seeds whose state is no longer finite. Updates add to values, so a NaN never heals."""
        leaves = jax.tree.leaves(self.state)
        finite = [np.isfinite(x).all(axis=tuple(range(1, x.ndim))) for x in leaves]
        return self.curves.seed[~np.all(finite, axis=0)].tolist()


class Runner:
    """One loop, for a set of seeds."""

    def __init__(
        self, loop: Loop, seeds: range, schedule: str = "auto", cores: int | None = None
    ) -> None:
        """Checks the request. Nothing is compiled yet."""
        if cores is not None and cores < 1:
            raise InputError(f"cores = {cores}: it should be at least 1.")
        schedule, self.seeds = choose_schedule(schedule), np.array(seeds, np.uint32)
        self._module, self.device = SCHEDULES[schedule], default_device()
        if schedule == "nested" and self.device.platform != "cpu":
            self.device = jax.local_devices(backend="cpu")[0]
        self._loop = jax.device_put(jax.tree.map(as_32_bit, loop), self.device)
        # Each compiled call takes one seed, or all of them.
        self._groups: list[Any] = list(range(len(seeds))) if schedule == "nested" else [slice(None)]
        self.cores = min(cores or _usable_cores(), len(self._groups))
        self._example = self.seeds[self._groups[0]]
        self._init = jax.jit(self._module.init).trace(self._loop, self._example)
        self._shapes = jax.tree.map(
            lambda x: jax.ShapeDtypeStruct((len(seeds), *x.shape[self._example.ndim :]), x.dtype),
            self._init.out_info,
        )
        _check_size(self._shapes)
        self._programs: Future[Programs] | None = None

    def compile(self) -> Future[Programs]:
        """Starts to compile in the background, if that has not happened yet."""
        if self._programs is None:
            began = time.perf_counter()
            arguments = self._loop, self._init.out_info, self._example, next(self._chunks(1, 1))
            advance = jax.jit(self._module.advance, donate_argnums=1).lower(*arguments)
            init = self._init.lower()
            options = QUICK_COMPILE if self.device.platform == "cpu" else None
            pool = ThreadPoolExecutor(1)
            self._programs = pool.submit(
                lambda: Programs(
                    init.compile(options), advance.compile(), time.perf_counter() - began
                )
            )
            pool.shutdown(wait=False)
        return self._programs

    def run(self, steps: int, every: int, progress: bool = False) -> Result:
        init, advance, _ = self.compile().result()
        stops = np.minimum(np.arange(every, steps + every, every), steps)
        totals = np.zeros((len(Sums._fields), len(self.seeds), len(stops)))  # exact below 2**53
        final = jax.tree.map(lambda x: np.empty(x.shape, x.dtype), self._shapes)

        def job(group: Any) -> Iterator[int]:
            seeds = self.seeds[group]
            state = init(self._loop, seeds)
            for chunk in self._chunks(steps, every):
                state, sums = advance(self._loop, state, seeds, chunk)
                intervals = chunk.intervals(every)
                for total, part in zip(totals, sums, strict=True):
                    np.add.at(total[group].T, intervals, np.asarray(part, float)[: chunk.size])
                yield chunk.steps * seeds.size
            for table, leaf in zip(jax.tree.leaves(final), jax.tree.leaves(state), strict=True):
                table[group] = leaf

        began = time.perf_counter()
        with tqdm(
            total=steps * len(self.seeds), unit=" steps", unit_scale=True, disable=not progress
        ) as bar:
            for done in _share(map(job, self._groups), self.cores):
                bar.update(done)
        curves = Curves.from_totals(self.seeds.astype(np.int64), stops, totals)
        return Result(curves, final, time.perf_counter() - began)

    def _chunks(self, steps: int, every: int) -> Iterator[Chunk]:
        return chunks(steps, every, self._module.SPAN, self._module.SLOTS)


def choose_schedule(name: str) -> str:
    fitting = "nested" if default_device().platform == "cpu" else "lockstep"
    return look_up("schedule", name, {"auto": fitting} | {key: key for key in SCHEDULES})


def default_device() -> Any:
    """Follows `jax.default_device`."""
    return jax.device_put(np.float32(0)).device


def _share(jobs: Iterator[Iterator[int]], workers: int) -> Iterator[int]:
    """Yields what the jobs yield. A few take turns on the threads, so that all end together."""
    with ThreadPoolExecutor(workers) as pool:
        turns = {pool.submit(next, job, 0): job for job in islice(jobs, 2 * workers)}
        while turns:
            for turn in wait(turns, return_when=FIRST_COMPLETED).done:
                job, done = turns.pop(turn), turn.result()
                if successor := job if done else next(jobs, None):
                    turns[pool.submit(next, successor, 0)] = successor
                yield done


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def as_32_bit(leaf: Any) -> Any:
    """Python numbers get a fixed type, whatever JAX's 64-bit mode."""
    types = {float: np.float32, int: np.int32}
    return types[type(leaf)](leaf) if type(leaf) in types else leaf


def _check_size(shapes: State) -> None:
    size = sum(math.prod(x.shape) * x.dtype.itemsize for x in jax.tree.leaves(shapes))
    if size > MAX_STATE_BYTES:
        raise InputError(
            f"These seeds need {size / 1e9:.1f} GB of state, and the limit is "
            f"{MAX_STATE_BYTES / 1e9:.0f} GB. Split them over several runs, with --first-seed."
        )
