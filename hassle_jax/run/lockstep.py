"""The schedule for accelerators: all seeds under `vmap`, with the rare work done once a round.

A seed whose stretch ends waits for the next round. Its noise is keyed by its own step count, so
waiting does not change what it does.
"""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from envs_jax.arrays import select
from hassle_jax.run.loop import Live, Loop, State, Sums
from hassle_jax.run.plan import Chunk, run_chunk
from hassle_jax.run.randomness import Clock

SPAN = 2**12  # steps per call
SLOTS = 4  # segments per call; the host fetches their sums for every seed
ROUND = 8  # steps between rounds of rare work

Carry = tuple[State, Sums]


def init(loop: Loop, seeds: Array) -> State:
    return jax.vmap(loop.init)(seeds)


def advance(loop: Loop, state: State, seeds: Array, chunk: Chunk) -> Carry:
    """Runs one chunk of every seed."""
    return run_chunk(partial(_segment, loop, seeds), state, chunk)


def _segment(loop: Loop, seeds: Array, state: State, page: Array, end: Array) -> Carry:
    # The loop stands outside `vmap`; inside, it would select over the whole memory every round.
    rounds = jax.vmap(lambda seed, carry: play_round(loop, Clock(seed, page), end, *carry))
    return lax.while_loop(
        lambda carry: (carry[0].live.offset < end).any(),
        partial(rounds, seeds),
        (state, Sums.zeros(len(seeds))),
    )


def play_round(
    loop: Loop, clock: Clock, end: Array, state: State, sums: Sums, steps: int = ROUND
) -> Carry:
    """Takes up to `steps` steps of one seed, with no branch."""
    live, running = state.live, state.live.offset < end
    live = select(running & live.episode_over, loop.reset(live, clock), live)
    live = loop.open(state.memory, live, clock, due=running & live.stretch_over)

    def step(live: Live, noise: Any) -> tuple[Live, None]:
        return select(~live.stretch_over & (live.offset < end), loop.step(live, noise), live), None

    noise = jax.tree.map(lambda x: jnp.moveaxis(x, -1, 0), loop.noise(clock, live.offset, steps))
    live, _ = lax.scan(step, live, noise)
    return loop.close(state, live, sums)
