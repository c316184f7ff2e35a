"""The schedule for accelerators: all seeds under `vmap`, with the rare work done once a round.

A seed whose option ends waits for the next round. Its noise is keyed by its own step count, so
waiting does not change what it does.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from envs_jax._xla.arrays import batched, select
from hassle_jax.run.loop import Loop, State, StepState, Sums, Totals
from hassle_jax.run.plan import Chunk, run_chunk
from hassle_jax.run.randomness import Clock

SPAN = 2**12  # steps per call
SLOTS = 4  # segments per call; the host fetches their sums for every seed
ROUND = 8  # steps between rounds of rare work

Progress = tuple[State, Sums]


class Loops(NamedTuple):
    """A loop for each trial. Each of its numbers is in one of two trees, and None in the other."""

    shared: Any
    own: Any  # with trials along the first axis

    def map(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """`function(loop, *arguments)` for each trial."""

        def call(own: Any, *arguments: Any) -> Any:
            return function(merged(self.shared, own), *arguments)

        with batched():
            return jax.vmap(call)(self.own, *arguments)


def merged(shared: Any, own: Any) -> Any:
    """Two trees as one. Each leaf is None in one of them."""
    return jax.tree.map(
        lambda a, b: b if a is None else a, shared, own, is_leaf=lambda x: x is None
    )


def init(loops: Loops, seeds: Array) -> State:
    return loops.map(lambda loop, seed: loop.init(seed), seeds)


def advance(loops: Loops, state: State, seeds: Array, chunk: Chunk) -> Progress:
    """Runs one chunk of every trial. A chunk may have a column for each."""
    state, sums = run_chunk(loops.shared, partial(_segment, loops, seeds), state, chunk)
    state = loops.map(lambda loop, state: loop.settled(state), state)
    return state, jax.tree.map(jnp.transpose, sums)


def _segment(loops: Loops, seeds: Array, state: State, page: Array, end: Array) -> Progress:
    def play(loop: Loop, seed: Array, page: Array, end: Array, progress: Progress) -> Progress:
        return play_round(loop, Clock(seed, page), end, *progress)

    # The loop stands outside `vmap`; inside, it would select over the agent's tables every round.
    return lax.while_loop(
        lambda progress: (progress[0].current.offset < end).any(),
        partial(loops.map, play, *jnp.broadcast_arrays(seeds, page, end)),
        (state, loops.shared.zeros(len(seeds))),
    )


def play_round(
    loop: Loop, clock: Clock, end: Array, state: State, sums: Sums, steps: int = ROUND
) -> Progress:
    """Takes up to `steps` steps of one seed, with no branch."""
    current, running = state.current, state.current.offset < end
    current = select(running & current.episode_over, loop.reset(current, clock), current)
    current = loop.begin_option(state.params, current, clock, due=running & current.option_over)

    def step(_: Array, both: tuple[StepState, Totals]) -> tuple[StepState, Totals]:
        current, totals = loop.store(both[0]), both[1]
        # Noise for a whole round would pass through memory twice more, to be transposed.
        noise = loop.noise_at(clock, current.offset)
        return select(current.may_step(end), loop.step(current, totals, noise), (current, totals))

    current, totals = lax.fori_loop(0, steps, step, (current, sums.metrics))
    return loop.end_option(state, current, sums._replace(metrics=totals))
