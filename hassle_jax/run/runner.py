"""Drives every seed of some loops to the end, on all cores or devices."""

import math
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import contextmanager, nullcontext
from itertools import islice
from typing import Any, NamedTuple, Self

import jax
import numpy as np

from envs_jax._config.errors import InputError
from hassle_jax.common.curves import Curves
from hassle_jax.common.extent import Extent
from hassle_jax.common.naming import layout_of, to_arrays
from hassle_jax.common.provenance import Hasher
from hassle_jax.common.trials import Trials
from hassle_jax.run.batches import Batch
from hassle_jax.run.loop import Loop, State
from hassle_jax.run.memory import usable_memory
from hassle_jax.run.placement import Placement, usable_cores
from hassle_jax.run.programs import PROGRAMS, Program, as_32_bit, cached_on_disk, without_xla_log
from hassle_jax.run.states import as_state

MAX_PROGRAMS = 1000
ROW_BYTES, METRIC_BYTES = 40, 16  # one seed's totals for one interval


class Group(NamedTuple):
    """Runs that share a compiled program."""

    program: Program
    trials: Trials
    ours: np.ndarray  # bool[trials], those that this process works on
    changed: np.ndarray  # bool[trials], since `Runner.changes` was last called


class Runner:
    def __init__(
        self, loops: Sequence[Loop], extent: Extent, placement: Placement, greedy: bool = True
    ) -> None:
        """Checks the request. Nothing is compiled yet. `greedy` is for evaluations."""
        self.extent, self.placement, self._born = extent, placement, False
        kind = PROGRAMS[placement.schedule]
        programs = [kind(x, placement, greedy, extent.metrics) for x in _alike(loops)]
        for program in programs * bool(extent.eval_every):
            program.loops[program.first].frozen(greedy)  # a user's agent may be unable to
        self.host_bytes = _require_memory(programs, extent)
        self.groups: list[Group] = []
        self._group, self._row = np.zeros((2, len(loops)), int)  # of each run's first trial
        for number, program in enumerate(programs):
            runs = list(program.loops)
            trials = Trials.blank(runs, extent, to_arrays(program.state), len(program.metrics))
            ours = np.ones(len(trials.run), bool)
            self.groups.append(Group(program, trials, ours, ~ours))
            self._group[runs], self._row[runs] = number, extent.seeds * np.arange(len(runs))
        self.compile_seconds, self.compilations = 0.0, 0

    def trials(self, run: int) -> Trials:
        first = self._row[run]
        return self.groups[self._group[run]].trials.take(slice(first, first + self.extent.seeds))

    def state(self, run: int) -> State:
        """With the seeds along the first axis of every array."""
        return as_state(self.program(run).state, self.trials(run).state)

    def program(self, run: int) -> Program:
        return self.groups[self._group[run]].program

    def provenances(self, facts: Sequence[Any]) -> list[dict[str, str]]:
        """One for each run. `facts` are more numbers that a run's result holds."""
        hasher, found = Hasher(), {}
        uses = [False] + [True] * bool(self.extent.eval_every)
        for program, *_ in self.groups:
            digest = program.digest()
            for run in program.loops:
                numbers = [program.loop(run, frozen) for frozen in uses], facts[run]
                found[run] = hasher.provenance(digest, numbers)
        return [found[run] for run in range(len(found))]

    def start_from(self, states: Sequence[Mapping[str, np.ndarray]]) -> None:
        """Gives each run's seeds these states at step 0, in place of new ones."""
        for run, state in enumerate(states):
            for name, table in self.trials(run).state.items():
                table[...] = state[name]
        self._born = True

    def absorb(self, part: Trials) -> None:
        """Takes over those of some stored trials that have come further than ours."""
        for number in np.unique(self._group[part.run]):
            trials, chosen = self.groups[number].trials, self._group[part.run] == number
            if layout_of(part.state) != layout_of(trials.state):
                raise ValueError("its arrays are not those of this agent")
            rows = self._row[part.run] + part.seed - self.extent.first_seed
            chosen[chosen] = part.done(self.extent)[chosen] > trials.done(self.extent, rows[chosen])
            trials.put(rows[chosen], part if chosen.all() else part.take(chosen))

    def share_out(self, rank: int, processes: int) -> None:
        """Leaves this process its share of the unfinished trials."""
        dealt = 0
        for group in self.groups:
            rows = self._pending(group)
            group.ours[rows] = (dealt + np.arange(len(rows))) % processes == rank
            dealt += len(rows)

    @property
    def remaining(self) -> int:
        """The steps that this process has still to take."""
        extent = self.extent
        return sum(int((extent.work - g.trials.done(extent, g.ours)).sum()) for g in self.groups)

    @property
    def complete(self) -> bool:
        """Whether all trials are at their end, those of other processes too."""
        return all((g.trials.done(self.extent) == self.extent.work).all() for g in self.groups)

    @contextmanager
    def compiling(self) -> Iterator[None]:
        """Compiles in the background while the caller does other work."""
        began = time.perf_counter()

        def build(group: Group) -> float:
            group.program.compile(len(self._pending(group)))
            return time.perf_counter() - began

        nested = self.placement.schedule == "nested"
        with cached_on_disk(), without_xla_log() if nested else nullcontext():
            pool = ThreadPoolExecutor(min(usable_cores(), 8))
            try:
                ends = [pool.submit(build, g) for g in self.groups if len(self._pending(g))]
                yield
                self.compile_seconds = max((end.result() for end in ends), default=0.0)
                self.compilations = len(ends)
            finally:
                pool.shutdown(cancel_futures=True)

    def compile(self) -> Self:
        with self.compiling():
            return self

    def work(
        self, seconds: float = math.inf, halt: Callable[[], bool] = lambda: False
    ) -> Iterator[int]:
        """Works for about that long, and yields the steps of each call. It may be called again."""
        deadline = time.perf_counter() + seconds
        failed, begun = False, False

        def stop() -> bool:
            return failed or halt()

        def pause() -> bool:
            return stop() or (begun and time.perf_counter() > deadline)

        def job(group: Group, rows: np.ndarray) -> Iterator[int]:
            if not pause():
                part = group.trials.take(rows)  # a copy, so that a failure spoils nothing
                yield from Batch(group.program, self.extent, part, self._born).advance(pause, stop)
                group.trials.put(rows, part)
                group.changed[rows] = True

        def jobs() -> Iterator[Iterator[int]]:
            for group in self.groups:
                for rows in self.batches(group):
                    if pause():
                        return
                    yield job(group, rows)

        cores = self.placement.cores
        pool = ThreadPoolExecutor(cores)
        try:
            # Nested jobs take turns, so that all end together. A batch fills its devices.
            for steps in _take_turns(jobs(), pool, 2 * cores if cores > 1 else 1):
                begun = True
                yield steps
        finally:
            failed = True
            # A user's step may never return.
            pool.shutdown(wait=not isinstance(sys.exception(), KeyboardInterrupt))

    def curves(self) -> Curves:
        """Works to the end, and returns the first loop's curves."""
        for _ in self.work():
            pass
        return self.trials(0).curves(self.extent, self.program(0).metrics)[0]

    def changes(self) -> Iterator[Trials]:
        """The trials that have moved on since the last call, by group."""
        for group in self.groups:
            if group.changed.any():
                yield group.trials if group.changed.all() else group.trials.take(group.changed)
                group.changed[:] = False

    def batches(self, group: Group) -> Iterator[np.ndarray]:
        """The rows of each batch. Those that are furthest on come first."""
        rows = self._pending(group)
        keys = np.stack(
            [group.program.kinds(group.trials.run[rows]), -group.trials.done(self.extent, rows)]
        )
        order = np.lexsort(keys)
        for alike in np.split(rows[order], np.flatnonzero(np.diff(keys[:, order]).any(0)) + 1):
            for first in range(0, len(alike), group.program.width):
                yield alike[first : first + group.program.width]

    def _pending(self, group: Group) -> np.ndarray:
        return np.flatnonzero(group.ours & (group.trials.done(self.extent) < self.extent.work))


def _alike(loops: Sequence[Loop]) -> list[dict[int, Loop]]:
    """Sorts the loops by all that shapes a compiled program."""
    groups: dict[Any, dict[int, Loop]] = defaultdict(dict)
    for run, loop in enumerate(map(as_32_bit, loops)):
        leaves, tree = jax.tree.flatten(loop)
        groups[tree, tuple((x.shape, x.dtype) for x in leaves)][run] = loop
    if len(groups) > MAX_PROGRAMS:
        raise InputError(
            f"This sweep needs {len(groups):,} compilations, and the limit is {MAX_PROGRAMS:,}. "
            "Take fewer values of sizes and modes, and fewer maps."
        )
    return list(groups.values())


def _require_memory(programs: Sequence[Program], extent: Extent) -> int:
    """The host holds every trial's state and totals, and at times a second copy."""
    trials = extent.seeds * sum(len(p.loops) for p in programs)
    states = extent.seeds * sum(len(p.loops) * p.state_bytes for p in programs)
    row = ROW_BYTES + METRIC_BYTES * max(len(p.metrics) for p in programs)
    curves = trials * row * (len(extent.stops) + len(extent.eval_stops))
    need, memory = 2 * (states + curves), usable_memory()
    if need > memory:
        fix = "Raise --every" if curves > states else "Take fewer seeds or settings at a time"
        raise InputError(
            f"{states / 1e9:,.1f} GB of state and {curves / 1e9:,.1f} GB of curves need "
            f"{need / 1e9:,.1f} GB of memory, and {memory / 1e9:,.1f} GB are to be had here. {fix}."
        )
    return need


def _take_turns(
    jobs: Iterator[Iterator[int]], pool: ThreadPoolExecutor, most: int
) -> Iterator[int]:
    """Yields what the jobs yield, with at most `most` of them under way."""
    turns = {pool.submit(next, job, 0): job for job in islice(jobs, most)}
    while turns:
        for turn in wait(turns, return_when=FIRST_COMPLETED).done:
            job, done = turns.pop(turn), turn.result()
            if successor := job if done else next(jobs, None):
                turns[pool.submit(next, successor, 0)] = successor
            if done:
                yield done
