"""Cuts a run's steps into segments, and groups those into chunks of one compiled call each."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from envs_jax._xla.arrays import read, write
from hassle_jax.run.loop import Loop, State, Sums
from hassle_jax.run.randomness import PAGE


class Chunk(NamedTuple):
    """Consecutive segments. Each lies within one reporting interval and one page."""

    size: np.ndarray  # i32[], slots in use
    page: np.ndarray  # u32[slots]
    begin: np.ndarray  # i32[slots], offset in the page
    end: np.ndarray  # i32[slots]

    @property
    def steps(self) -> int:
        return int((self.end - self.begin).sum())

    def intervals(self, every: int) -> np.ndarray:
        """The reporting interval of each segment."""
        return (self.page.astype(np.int64) * PAGE + self.begin)[: self.size] // every


def chunks(steps: int, every: int, span: int, slots: int, start: int = 0) -> Iterator[Chunk]:
    """Covers the steps from `start` to `steps`. No chunk crosses a multiple of `span`."""
    while start < steps:
        limit = min(steps, (start // span + 1) * span)
        marks = [(start // unit + 1 + np.arange(slots)) * unit for unit in (every, PAGE)]
        stops = np.unique(np.minimum(np.concatenate(marks), limit))[:slots]
        starts = np.concatenate([[start], stops[:-1]])
        table = np.zeros((3, slots), np.int32)
        table[:, : len(stops)] = starts // PAGE, starts % PAGE, starts % PAGE + stops - starts
        yield Chunk(np.array(len(stops), np.int32), table[0].astype(np.uint32), table[1], table[2])
        start = int(stops[-1])


Segment = Callable[[State, Array, Array], tuple[State, Sums]]
"""Takes a state, its page and an offset, and steps until that offset."""


def run_chunk(loop: Loop, segment: Segment, state: State, chunk: Chunk) -> tuple[State, Sums]:
    """Returns the sums of each slot along a new first axis."""
    batch = state.current.offset.shape

    def run_slot(i: Array, progress: tuple[State, Sums]) -> tuple[State, Sums]:
        state, table = progress
        state = state.at(jnp.broadcast_to(read(chunk.begin, i), batch))
        state, sums = segment(state, read(chunk.page, i), read(chunk.end, i))
        return state, jax.tree.map(lambda column, x: write(column, i, value=x), table, sums)

    return lax.fori_loop(
        jnp.int32(0), chunk.size, run_slot, (state, loop.zeros(len(chunk.page), *batch))
    )
