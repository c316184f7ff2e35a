"""A schedule compiled for loops that differ only in their traced numbers."""

import math
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, cached_property, lru_cache
from typing import Any

import jax
import numpy as np
from jax.experimental.compilation_cache import compilation_cache
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jax.stages import Lowered
from platformdirs import user_cache_path

from envs_jax._xla.devices import host
from envs_jax.own.calling import explained
from hassle_jax.common.progress import say
from hassle_jax.common.provenance import short_hash
from hassle_jax.run import lockstep, nested
from hassle_jax.run.lockstep import Loops
from hassle_jax.run.loop import Loop, State
from hassle_jax.run.placement import Placement
from hassle_jax.run.plan import Chunk, chunks

QUICK_COMPILE: dict[str, Any] = {"xla_backend_optimization_level": 0}  # for code that runs once
WIDE_VECTORS: dict[str, Any] = {"xla_cpu_prefer_vector_width": 512}  # where the CPU has them
SMALL = 256  # elements of a loop's array that each trial may have its own copy of
# Trials per device. XLA's rounding depends on the size of a batch, so with a fixed size results do
# not depend on the number of seeds or devices.
CPU_BATCH = 16
DEVICE_BATCH = 2**18
OP_BY_OP = (
    "This JAX cannot compile a sort, a callback or a library routine into one loop, so training "
    "will be several times slower. Avoid those, or use JAX 0.12."
)
EACH, ALL = PartitionSpec("trials"), PartitionSpec()


class Program:
    """`init` and `advance` take a batch: up to `width` trials that stand at the same step."""

    schedule: Any
    init: jax.stages.Compiled
    advance: jax.stages.Compiled

    def __init__(
        self, loops: Mapping[int, Loop], placement: Placement, greedy: bool, metrics: bool
    ) -> None:
        """`greedy` says how the loops are frozen for an evaluation."""
        self.metrics = next(iter(loops.values())).metric_names() if metrics else ()
        loops = {run: replace(loop, metrics=self.metrics) for run, loop in loops.items()}
        self.loops, self.placement, self.greedy, self.width = loops, placement, greedy, 1
        self.first = next(iter(loops))
        self.state: State = jax.eval_shape(nested.init, loops[self.first], np.uint32(0))

    @property
    def state_bytes(self) -> int:
        return sum(math.prod(x.shape) * x.dtype.itemsize for x in jax.tree.leaves(self.state))

    def chunks(self, start: int, stop: int, every: int) -> Iterator[Chunk]:
        return chunks(stop, every, self.schedule.SPAN, self.schedule.SLOTS, start)

    def compile(self, trials: int) -> None:
        """Compiles for batches that suit this number of trials."""
        raise NotImplementedError

    def digest(self) -> str:
        """A hash of what it computes. That is the same for any devices and any number of trials."""
        raise NotImplementedError

    def kinds(self, runs: np.ndarray) -> np.ndarray:
        """A number for each trial. Only trials with the same number can share a batch."""
        return np.zeros_like(runs)

    def numbers(self, runs: np.ndarray, frozen: bool) -> Any:
        """The first argument of `init` and `advance` for a batch."""
        raise NotImplementedError

    def to_batch(self, table: np.ndarray) -> Any:
        """From an array with trials along its first axis, to what the compiled code takes."""
        raise NotImplementedError

    def from_batch(self, array: Any, trials: int) -> np.ndarray:
        raise NotImplementedError

    def loop(self, run: int, frozen: bool) -> Loop:
        return as_32_bit(self.loops[run].frozen(self.greedy)) if frozen else self.loops[run]

    def _trace(self, init: Any, advance: Any, numbers: Any, seeds: Any) -> tuple[Any, Any]:
        traced = init.trace(numbers, seeds)
        return traced, advance.trace(numbers, traced.out_info, seeds, next(self.chunks(0, 1, 1)))

    def _lower(self, init: Any, advance: Any) -> list[Lowered]:
        # Where `init` reads none of the numbers, they would not decide its device.
        with self.placement.as_default():
            numbers = self.numbers(np.array([self.first]), frozen=False)
            seeds = self.to_batch(np.zeros(1, np.uint32))
            return [x.lower() for x in self._trace(init, advance, numbers, seeds)]

    def _compile(self, init: Lowered, advance: Lowered) -> None:
        on_cpu = self.placement.devices[0].platform == "cpu"
        self.init = init.compile(QUICK_COMPILE if on_cpu else None)
        self.advance = advance.compile(self._options(advance))

    def _options(self, lowered: Lowered) -> dict[str, Any] | None:
        return None


class Nested(Program):
    """A batch is one trial."""

    schedule = nested

    def compile(self, trials: int) -> None:
        try:
            self._compile(*self._whole)
        except jax.errors.JaxRuntimeError as error:
            if not cannot_be_whole(error):
                raise
            say(OP_BY_OP)
            advance = jax.jit(nested.advance, donate_argnums=1)
            with explained("Compiling the agent and its environment"):
                self._compile(*self._lower(jax.jit(nested.init), advance))

    def digest(self) -> str:
        return short_hash(x.as_text().encode() for x in self._whole)

    @cached_property
    def _whole(self) -> list[Lowered]:
        return self._lower(jax.jit(nested.init), jax.jit(nested.advance_whole, donate_argnums=1))

    @cached_property
    def _placed(self) -> Any:
        device = self.placement.devices[0]
        return lru_cache(16)(lambda run, frozen: jax.device_put(self.loop(run, frozen), device))

    def _options(self, lowered: Lowered) -> dict[str, Any] | None:
        # `as_one_function` leaves some scatters. The older emitters turn those into loops too.
        old = jax.__version_info__ < (0, 11) and "stablehlo.scatter" in lowered.as_text()
        return WIDE_VECTORS | ({"xla_cpu_use_fusion_emitters": False} if old else {})

    def numbers(self, runs: np.ndarray, frozen: bool) -> Loop:
        return self._placed(int(runs[0]), frozen)

    def to_batch(self, table: np.ndarray) -> np.ndarray:
        return table[0, ...]

    def from_batch(self, array: Any, trials: int) -> np.ndarray:
        return np.array(array)[None]


class Lockstep(Program):
    """A batch is shared evenly among the devices, which never wait for each other within a call."""

    schedule = lockstep

    def compile(self, trials: int) -> None:
        leaves = {run: jax.tree.leaves(loop) for run, loop in self.loops.items()}
        self._own = [
            column[0].size <= SMALL and not (np.stack(column) == column[0]).all()
            for column in zip(*leaves.values(), strict=True)
        ]
        # Runs on one map hold the very same tables.
        tables = {run: tuple(id(x) for x in xs if x.size > SMALL) for run, xs in leaves.items()}
        kinds = {key: i for i, key in enumerate(dict.fromkeys(tables.values()))}
        self._kind = np.zeros(max(self.loops) + 1, int)
        self._kind[list(tables)] = [kinds[key] for key in tables.values()]
        largest = np.bincount(self._kind[list(tables)]).max() / len(tables)
        self.width = self._width(math.ceil(trials * largest))
        self._mesh = Mesh(np.array(self.placement.devices), "trials")
        self._compile(*self._lower(*_sharded(self._mesh)))

    def digest(self) -> str:
        loop = self.loops[self.first]
        one_trial = Loops(loop, jax.tree.map(lambda _: None, loop)), np.zeros(1, np.uint32)
        traced = self._trace(jax.jit(lockstep.init), jax.jit(lockstep.advance), *one_trial)
        return short_hash(x.lower(lowering_platforms=("cpu",)).as_text().encode() for x in traced)

    def kinds(self, runs: np.ndarray) -> np.ndarray:
        return self._kind[runs]

    def numbers(self, runs: np.ndarray, frozen: bool) -> Loops:
        distinct, index = np.unique(runs, return_inverse=True)
        leaves = (jax.tree.leaves(self.loop(run, frozen)) for run in distinct.tolist())
        columns = list(zip(zip(*leaves, strict=True), self._own, strict=True))
        tree = jax.tree.structure(self.loops[self.first])
        shared = jax.tree.unflatten(tree, [None if own else x[0] for x, own in columns])
        each = jax.tree.unflatten(tree, [np.stack(x)[index] if own else None for x, own in columns])
        return Loops(
            jax.device_put(shared, NamedSharding(self._mesh, ALL)),
            jax.tree.map(self.to_batch, each),
        )

    def to_batch(self, table: np.ndarray) -> jax.Array:
        if len(table) < self.width:  # repeat trials, so that the program has one size
            table = table[np.arange(self.width) % len(table)]
        return jax.device_put(table, NamedSharding(self._mesh, EACH))

    def from_batch(self, array: Any, trials: int) -> np.ndarray:
        return np.asarray(array)[:trials].copy()

    def _width(self, trials: int) -> int:
        """Waves of equal size, as few as fit."""
        devices = self.placement.devices
        if devices[0].platform == "cpu" and not self.placement.wave:
            return len(devices) * CPU_BATCH
        most = self.placement.wave or len(devices) * min(map(self._room, devices))
        return len(devices) * math.ceil(trials / math.ceil(trials / most) / len(devices))

    def _room(self, device: Any) -> int:
        memory = device.memory_stats() or {"bytes_limit": 2**32}  # some allocators do not say
        free = memory["bytes_limit"] - memory.get("bytes_in_use", 0)
        return max(min(free // trial_bytes(self.state_bytes), DEVICE_BATCH), 1)


PROGRAMS: dict[str, type[Program]] = {"nested": Nested, "lockstep": Lockstep}


def cannot_be_whole(error: jax.errors.JaxRuntimeError) -> bool:
    """Whether the loop may still compile operation by operation."""
    return bool(re.match("UNIMPLEMENTED|INTERNAL", str(error)))


def trial_bytes(state_bytes: int) -> int:
    """A bound on device memory: the state, its copy for evaluation, and XLA's working space."""
    return 5 * state_bytes + 4096


@cache
def _sharded(mesh: Mesh) -> tuple[Any, Any]:
    def spread(function: Any, *specs: Any) -> Any:
        in_specs = Loops(ALL, EACH), *specs
        return jax.shard_map(
            function, mesh=mesh, in_specs=in_specs, out_specs=EACH, check_vma=False
        )

    advance = spread(lockstep.advance, EACH, EACH, ALL)
    return jax.jit(spread(lockstep.init, EACH)), jax.jit(advance, donate_argnums=1)


def for_each_seed(function: Callable[..., State], loop: Loop, *arguments: Any) -> State:
    """`function(loop, *arguments)` on the host, once. The arguments have seeds along axis 0."""
    each = jax.vmap(function, (None, *[0] * len(arguments)))
    with jax.default_device(host()):
        return jax.device_get(jax.jit(each, compiler_options=QUICK_COMPILE)(loop, *arguments))


def as_32_bit(loop: Loop) -> Loop:
    """Python numbers get a fixed type, whatever JAX's 64-bit mode."""
    types = {float: np.float32, int: np.int32}
    return jax.tree.map(lambda x: types[type(x)](x) if type(x) in types else x, loop)


@contextmanager
def cached_on_disk() -> Iterator[None]:
    """Turns on JAX's persistent cache for our programs, and then restores the user's settings."""
    place, floor = "jax_compilation_cache_dir", "jax_persistent_cache_min_compile_time_secs"
    theirs = {name: getattr(jax.config, name) for name in (place, floor)}
    try:
        _configure({place: theirs[place] or str(user_cache_path("hassle-jax")), floor: 0})
        yield
    finally:
        _configure(theirs)


@contextmanager
def without_xla_log() -> Iterator[None]:
    """LLVM would print its own error for a loop that is then compiled in the other way."""
    chosen = jax.config.values["jax_logging_level"] not in (None, "NOTSET")
    if chosen or os.environ.get("TF_CPP_MIN_LOG_LEVEL") != "1":  # JAX's own default
        yield
        return
    try:
        jax.config.update("jax_logging_level", "CRITICAL")
        yield
    finally:
        for level in "WARNING", None:  # None alone would leave XLA's level as it is
            jax.config.update("jax_logging_level", level)


def _configure(options: Mapping[str, Any]) -> None:
    # So threads may enter `cached_on_disk` while another holds it.
    if all(getattr(jax.config, name) == value for name, value in options.items()):
        return
    for name, value in options.items():
        jax.config.update(name, value)
    compilation_cache.reset_cache()
