"""`advance` for one seed, with a batching rule that gives `jax.vmap` the fast schedule.

JAX's own rule would make every seed wait in each inner loop, and would copy the tables there.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_batching import custom_vmap

from envs_jax._xla.devices import host
from hassle_jax.common.progress import say
from hassle_jax.run import lockstep, nested
from hassle_jax.run.loop import Loop, State, Sums
from hassle_jax.run.plan import Chunk, chunks
from hassle_jax.run.programs import OP_BY_OP, cached_on_disk, cannot_be_whole, without_xla_log

Schedule = Callable[[Any, Any], tuple[State, Sums]]
"""Takes `advance`'s arguments as two trees: those that trials share, and each one's own."""


def advance(
    schedule: Schedule, loop: Loop, state: State, seed: Array, chunk: Chunk
) -> tuple[State, Sums]:
    state, seed = jax.tree.map(lambda x: x[None], (state, seed))
    no_loop, no_chunk = jax.tree.map(lambda _: False, (loop, chunk))
    flags = no_loop, jax.tree.map(lambda _: True, state), True, no_chunk
    return jax.tree.map(lambda x: x[0], _with_rule(schedule, flags)((loop, state, seed, chunk)))


def one_by_one(advance_one: Callable[..., Any], shared: Any, own: Any) -> tuple[State, Sums]:
    """The `Schedule` for a CPU."""

    def call(own: Any) -> tuple[State, Sums]:
        # The barriers keep constants and unused results from changing the loop that is compiled.
        arguments = lax.optimization_barrier(lockstep.merged(shared, own))
        return lax.optimization_barrier(advance_one(*arguments))

    return lax.map(call, own)


def in_lockstep(shared: Any, own: Any) -> tuple[State, Sums]:
    """The `Schedule` for an accelerator."""
    loops, (_, state, seeds, chunk) = lockstep.Loops(shared[0], own[0]), own
    chunk = lockstep.merged(shared[3], jax.tree.map(jnp.transpose, chunk))
    return lockstep.advance(loops, state, seeds, chunk)


_WHOLE: Schedule = partial(one_by_one, jax.jit(nested.advance_whole))
_OP_BY_OP: Schedule = partial(one_by_one, jax.jit(nested.advance))


def for_cpu(loop: Loop, tested: bool) -> Schedule:
    """Unless this package has `tested` the loop, it first tries whether XLA compiles it whole."""
    if tested:
        return _WHOLE
    seed = jax.ShapeDtypeStruct((), jnp.uint32)
    arguments = loop, jax.eval_shape(Loop.init, loop, seed), seed, next(chunks(1, 1, 1, 1))
    try:
        with cached_on_disk(), without_xla_log(), jax.default_device(host()):
            jax.jit(nested.advance_whole).lower(*arguments).compile()
    except jax.errors.JaxRuntimeError as error:
        if not cannot_be_whole(error):
            raise
        say(OP_BY_OP)
        return _OP_BY_OP
    return _WHOLE


def _with_rule(schedule: Schedule, flags: Any) -> Callable[[Any], Any]:
    """`flags` says of each argument whether it has trials along its first axis."""

    @custom_vmap
    def call(arguments: Any) -> Any:
        shared = jax.tree.map(lambda x, own: None if own else x, arguments, flags)
        return schedule(shared, jax.tree.map(lambda x, own: x if own else None, arguments, flags))

    @call.def_vmap
    def join_axes(size: int, mapped: list[Any], arguments: Any) -> Any:
        """However many times it is vmapped, the schedule sees one axis of trials."""
        trials = arguments[2].shape[-1]  # the seeds

        def joined(x: Array, outer: bool, inner: bool) -> Array:
            if not (outer or inner):
                return x
            x = jnp.expand_dims(x, [0] * (not outer) + [1] * (not inner))
            shape = x.shape[2:]
            return jnp.broadcast_to(x, (size, trials, *shape)).reshape(size * trials, *shape)

        both = jax.tree.map(lambda a, b: a or b, mapped[0], flags)
        results = _with_rule(schedule, both)(jax.tree.map(joined, arguments, mapped[0], flags))
        results = jax.tree.map(lambda x: x.reshape(size, trials, *x.shape[1:]), results)
        return results, jax.tree.map(lambda _: True, results)

    return call
