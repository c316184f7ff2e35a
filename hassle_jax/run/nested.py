"""The schedule for CPUs: one seed at a time, with the steps of an option in a tight inner loop."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array, lax

from envs_jax._xla.compiling import after_reading, as_one_function
from hassle_jax.run.loop import Loop, State, StepState, Sums, Totals
from hassle_jax.run.plan import Chunk, run_chunk
from hassle_jax.run.randomness import Clock

SPAN = 2**19  # steps per call: a fraction of a second
SLOTS = 128  # segments per call
BLOCK = 256  # steps whose noise is drawn together; it stays in the first-level cache

Progress = tuple[State, Sums]


def init(loop: Loop, seed: Array) -> State:
    return loop.init(seed)


def advance(loop: Loop, state: State, seed: Array, chunk: Chunk) -> Progress:
    """Runs one chunk of one seed."""
    state, sums = run_chunk(loop, partial(segment, loop, seed), state, chunk)
    return loop.settled(state), sums._replace(goals=after_reading((loop, seed, chunk), sums.goals))


advance_whole = as_one_function(advance)


def segment(loop: Loop, seed: Array, state: State, page: Array, end: Array) -> Progress:
    block = partial(_block, loop, Clock(seed, page), end)
    return lax.while_loop(
        lambda progress: progress[0].current.offset < end, block, (state, loop.zeros())
    )


def _block(loop: Loop, clock: Clock, end: Array, progress: Progress) -> Progress:
    first = progress[0].current.offset & -BLOCK
    last = jnp.minimum(first + BLOCK, end)
    noise = loop.noise(clock, first, BLOCK)

    reset = partial(loop.reset, clock=clock)

    def step(both: tuple[StepState, Totals]) -> tuple[StepState, Totals]:
        current, totals = both
        i = current.offset.astype(jnp.uint32) % BLOCK
        drawn = jax.tree.map(lambda x: lax.dynamic_index_in_dim(x, i, -1, False), noise)
        return loop.step(loop.store(current), totals, drawn)

    def option(progress: Progress) -> Progress:
        state, sums = progress
        # This runs at most once. Unlike `cond`, it updates its operand in place.
        current = lax.while_loop(lambda x: x.episode_over, reset, state.current)
        current = loop.begin_option(state.params, current, clock, due=current.option_over)
        both = current, sums.metrics
        current, totals = lax.while_loop(lambda x: x[0].may_step(last), step, both)
        return loop.end_option(state, current, sums._replace(metrics=totals))

    return lax.while_loop(lambda progress: progress[0].current.offset < last, option, progress)
