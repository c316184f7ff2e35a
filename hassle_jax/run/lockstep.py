"""The schedule for accelerators: all seeds under `vmap`, with the rare work done once a round.

A seed whose stretch ends waits for the next round. Its noise is keyed by its own step count, so
waiting does not change what it does.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from envs_jax.arrays import batched, select
from hassle_jax.run.loop import Live, Loop, State, Sums
from hassle_jax.run.plan import Chunk, run_chunk
from hassle_jax.run.randomness import Clock

SPAN = 2**12  # steps per call
SLOTS = 4  # segments per call; the host fetches their sums for every seed
ROUND = 8  # steps between rounds of rare work

Carry = tuple[State, Sums]


class Batch(NamedTuple):
    """A loop for each lane. Each of its numbers is in one of two trees, and None in the other."""

    shared: Any
    own: Any  # with lanes along the first axis

    def map(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """`function(loop, *arguments)` for each lane."""

        def call(own: Any, *arguments: Any) -> Any:
            loop = jax.tree.map(
                lambda a, b: b if a is None else a, self.shared, own, is_leaf=lambda x: x is None
            )
            return function(loop, *arguments)

        with batched():
            return jax.vmap(call)(self.own, *arguments)


def init(batch: Batch, seeds: Array) -> State:
    return batch.map(lambda loop, seed: loop.init(seed), seeds)


def advance(batch: Batch, state: State, seeds: Array, chunk: Chunk) -> Carry:
    """Runs one chunk of every lane."""
    state, sums = run_chunk(partial(_segment, batch, seeds), state, chunk)
    state = batch.map(lambda loop, state: loop.settled(state), state)
    return state, jax.tree.map(jnp.transpose, sums)


def _segment(batch: Batch, seeds: Array, state: State, page: Array, end: Array) -> Carry:
    def play(loop: Loop, seed: Array, carry: Carry) -> Carry:
        return play_round(loop, Clock(seed, page), end, *carry)

    # The loop stands outside `vmap`; inside, it would select over the whole memory every round.
    return lax.while_loop(
        lambda carry: (carry[0].live.offset < end).any(),
        partial(batch.map, play, seeds),
        (state, Sums.zeros(len(seeds))),
    )


def play_round(
    loop: Loop, clock: Clock, end: Array, state: State, sums: Sums, steps: int = ROUND
) -> Carry:
    """Takes up to `steps` steps of one seed, with no branch."""
    live, running = state.live, state.live.offset < end
    live = select(running & live.episode_over, loop.reset(live, clock), live)
    live = loop.open(state.memory, live, clock, due=running & live.stretch_over)

    def step(_: Array, live: Live) -> Live:
        # Noise for a whole round would pass through memory twice more, to be transposed.
        noise = jax.tree.map(lambda x: x[..., 0], loop.noise(clock, live.offset, 1))
        live = loop.store(live)
        return select(live.may_step(end), loop.step(live, noise), live)

    live = lax.fori_loop(0, steps, step, live)
    return loop.close(state, live, sums)
