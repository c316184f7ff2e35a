"""Takes some runs to their end: resumes, trains, checkpoints and stores them."""

import math
import platform
import re
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path

import jax
import jaxlib
import numpy as np

import hassle_jax
from envs_jax._config.errors import InputError
from hassle_jax.common.config import Config
from hassle_jax.common.progress import progress_bar, say
from hassle_jax.common.provenance import short_hash
from hassle_jax.common.results import Effort, Facts, Run
from hassle_jax.common.trials import Trials
from hassle_jax.learning.perception import hlo_counts
from hassle_jax.registry.configs import groups_of, loop_of, world_of
from hassle_jax.run.placement import Placement
from hassle_jax.run.processes import Processes
from hassle_jax.run.runner import Runner
from hassle_jax.run.states import diverged
from hassle_jax.store import checkpoints, files, finished, folder
from hassle_jax.store.sharing import patiently
from hassle_jax.training import signals

CHECKPOINT_SECONDS = 10
CHECKPOINT_SHARE = 0.05  # of the time, at most, unless the user chooses the interval


class StoreError(OSError):
    """Training finished, but could not be written. It is kept in `runs`, and the first in `run`."""

    run: Run
    runs: list[Run]


class Training:
    """Used once. With `jax.distributed`, every process does the same, and they share the trials."""

    def __init__(
        self,
        configs: Sequence[Config],
        placement: Placement,
        checkpoint_every: float | None = None,
        progress: bool = True,
    ) -> None:
        if checkpoint_every is not None and not checkpoint_every > 0:
            raise InputError(f"checkpoint_every = {checkpoint_every}: it should be more than 0.")
        self.checkpoint_every, self.progress = checkpoint_every, progress
        self.runner = Runner([loop_of(config) for config in configs], configs[0], placement)
        programs = self.runner.provenances([_stated_optima(config) for config in configs])
        self.configs = [
            config.model_copy(update={"program": program})
            for config, program in zip(configs, programs, strict=True)
        ]
        self.processes = Processes(alone=True)
        self.seconds = 0.0  # of training, earlier commands included

    def into(
        self, out: str | Path | None, under: str | Path | None = None, name: str = ""
    ) -> list[Run]:
        """Into the folder `out`, or one of that name in the folder `under`, or memory."""
        if out is not None:
            return self.in_folder(folder.claim(folder.as_folder(out), self.configs))
        if under is not None:
            base = folder.as_folder(under) / re.sub(r"[^\w.-]+", "-", name).lstrip(".")
            return self.in_folder(folder.claim_numbered(base, self.configs))
        return self.in_memory()

    def in_memory(self) -> list[Run]:
        self._compile()
        self._work(None, stopped=lambda: False)
        return self._results(None, [self._devices()])

    def in_folder(self, claim: AbstractContextManager[Path], report: bool = True) -> list[Run]:
        """With `report`, the folder also gets its figures and its summary."""
        processes = self.processes = Processes()
        self.progress &= processes.leads
        if processes.size > 1 and len(set(processes.all(self._summary))) > 1:
            raise InputError("The processes were given different runs. Give all the same command.")
        with ExitStack() as stack:
            path = Path(processes.leader(lambda: str(stack.enter_context(claim))))
            if processes.leader(lambda: self._begin(path)):
                runs = self._continue(path, report)
            else:
                runs = self._load(path)
                self._say(f"{path} holds this run already. Delete it to train again.", always=True)
            if report and not processes.leader(lambda: (path / files.FIGURE).exists()):
                processes.leader(
                    lambda: import_module("hassle_jax.training.reports").complete(runs, path)
                )
        return runs

    def _begin(self, path: Path) -> bool:
        """Returns whether there is work to do."""
        if folder.holds(path, self.configs):
            return False
        self._resume(path)  # first, so that a damaged checkpoint leaves all as it was
        with folder.writing_to(path):
            checkpoints.begin(path, self.configs)
        return True

    def _resume(self, path: Path) -> None:
        if (path / files.CHECKPOINT).exists():
            before = finished.load_runs(path)
            self.seconds = before[0].facts.train_seconds
            with files.reading(path / files.CHECKPOINT, finished.RETRAIN):
                for index, run in enumerate(before):
                    self.runner.absorb(Trials.of(run, index))
        self.journal = checkpoints.Journal(path, self.configs, self.processes.rank)
        self.journal.read(self.runner.absorb)
        self.seconds = max(self.seconds, self.journal.seconds)

    def _follow(self, path: Path, names: list[str]) -> None:
        """Reads the folder as the first process has left it."""

        def read() -> None:
            seen = checkpoints.plan(path).is_file() and set(names) <= set(checkpoints.names(path))
            if not seen or folder.stored(path)[-1] != self.configs:
                raise InputError(f"This process cannot see {path}. All must share one file system.")

        patiently(read, path)
        self._resume(path)

    def _continue(self, path: Path, report: bool) -> list[Run]:
        processes, runner = self.processes, self.runner
        names = processes.leader(lambda: checkpoints.names(path))
        processes.all(lambda: None if processes.leads else self._follow(path, names))
        whole = len(self.configs) * self.configs[0].seeds * self.configs[0].work
        if runner.remaining < whole:
            share, every = 1 - runner.remaining / whole, self.configs[0].every
            self._say(
                f"Resuming {path} at {share:.0%}, with its intervals of {every:,} steps.",
                always=True,
            )
        runner.share_out(processes.rank, processes.size)
        if processes.size == 1:
            self._compile(report)  # there is nothing to save yet, so a signal acts at once
        with signals.deferred() as received:
            if processes.size > 1:
                processes.all(lambda: self._compile(report and processes.leads))
            stopped = partial(bool, received)
            done = processes.all(lambda: self._work(path, stopped), stopped)
            if all(done):
                return self._store(path)
            self._say(f"Stopped, and saved in {path}. Repeat the command to resume.", always=True)
        raise KeyboardInterrupt  # another process had the signal, or its handler let it pass

    def _compile(self, report: bool = False) -> None:
        with self.runner.compiling():
            self.known = [world_of(config).known(groups_of(config)) for config in self.configs]
            for warning in {world_of(x).warning(groups_of(x)) for x in self.configs[:10]} - {None}:
                self._say(str(warning))
            if report:
                import_module("hassle_jax.training.reports")  # slow, so done while XLA compiles

    def _work(self, path: Path | None, stopped: Callable[[], bool]) -> bool:
        """Returns whether this process has finished its share."""
        runner, processes = self.runner, self.processes
        interval = math.inf if path is None else self.checkpoint_every or CHECKPOINT_SECONDS
        halted, asked, began = False, 0.0, time.perf_counter() - self.seconds
        bar = progress_bar(
            total=runner.remaining, unit=" steps", unit_scale=True, disable=not self.progress
        )
        with bar:
            while runner.remaining and not halted:
                for steps in runner.work(interval, lambda: halted or stopped()):  # noqa: B023
                    bar.update(steps)
                    if time.perf_counter() > asked + 0.5:
                        halted, asked = processes.halted, time.perf_counter()
                if stopped():
                    halted = True
                    processes.halt()
                self.seconds = time.perf_counter() - began
                if path and (runner.remaining or processes.size > 1):
                    self._checkpoint(path)
                    cost = time.perf_counter() - began - self.seconds
                    interval = self.checkpoint_every or max(
                        CHECKPOINT_SECONDS, cost / CHECKPOINT_SHARE
                    )
        return not runner.remaining

    def _checkpoint(self, path: Path) -> None:
        try:
            self.journal.write(self.runner.changes(), self.seconds)
        except OSError as error:
            raise OSError(f"Cannot save a checkpoint in {path}: {_advice(error)}") from error

    def _store(self, path: Path) -> list[Run]:
        processes, runs = self.processes, []
        devices = processes.all(self._devices)

        def gather() -> None:
            self.journal.read(self.runner.absorb)
            if not self.runner.complete:
                raise OSError(f"Checkpoints are missing from {path}. Repeat the command to resume.")

        def store() -> None:
            patiently(gather, path)
            self.seconds = max(self.seconds, self.journal.seconds)
            runs.extend(self._results(path, devices))
            try:
                finished.save(runs, path)
            except OSError as cause:
                error = StoreError(
                    f"Training ended, but cannot be written to {path}: {_advice(cause)}"
                )
                error.run, error.runs = runs[0], runs
                raise error from cause

        processes.leader(store)
        return runs or self._load(path)

    def _load(self, path: Path) -> list[Run]:
        """Unlike the folder, our configs have a user's code at hand."""

        def read() -> list[Run]:
            if not folder.holds(path, self.configs):  # it may still show the shorter run
                raise checkpoints.Unfinished(path)
            return finished.load_runs(path)

        runs = finished.load_runs(path) if self.processes.leads else patiently(read, path)
        pairs = zip(runs, self.configs, strict=True)
        return [
            replace(run, config=ours.model_copy(update=dict(run.config))) for run, ours in pairs
        ]

    def _summary(self) -> str:
        return short_hash(config.model_dump_json().encode() for config in self.configs)

    def _devices(self) -> list[str]:
        return [device.device_kind for device in self.runner.placement.devices]

    def _results(self, path: Path | None, devices: list[list[str]]) -> list[Run]:
        runner, extent = self.runner, self.configs[0]
        trials = len(self.configs) * extent.seeds
        effort = Effort(
            devices=[kind for own in devices for kind in own],
            cores=min(runner.placement.cores, trials),
            processes=self.processes.size,
            versions={"hassle-jax": hassle_jax.__version__, "python": platform.python_version()}
            | {module.__name__: module.__version__ for module in (jax, jaxlib, np)},
            compilations=runner.compilations,
            compile_seconds=runner.compile_seconds,
            train_seconds=self.seconds,
            steps_per_second=trials * extent.steps / self.seconds,
        )
        runs = []
        for index, (config, known) in enumerate(zip(self.configs, self.known, strict=True)):
            own, state, names = (
                runner.trials(index),
                runner.state(index),
                runner.program(index).metrics,
            )
            hlos = hlo_counts(state.current.carry)
            facts = Facts(
                **dict(effort),
                **known._asdict(),
                diverged_seeds=own.seed[diverged(state)].tolist(),
                median_hlos=None if hlos is None else int(np.sort(hlos)[extent.seeds // 2]),
                metric_names=list(names),
            )
            runs.append(Run(config, facts, *own.curves(extent, names), own.state, path))
        return runs

    def _say(self, news: str, always: bool = False) -> None:
        if self.progress or (always and self.processes.leads):
            say(news)


def _stated_optima(config: Config) -> np.ndarray:
    """A user's environment may give them. Ours follow from the tables in the program."""
    known = world_of(config).known(groups_of(config)) if "env" in config.code else ()
    return np.array(known, np.float32)


def _advice(error: OSError) -> str:
    return (
        f"{error.strerror or error}. What was saved before is intact. Make room or fix the cause, "
        "and repeat the command to resume."
    )
