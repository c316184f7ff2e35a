"""The host's loop over one batch of trials: its chunks of learning, and its evaluations."""

from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np

from envs_jax._config.errors import InputError
from hassle_jax.common.curves import MEASURES
from hassle_jax.common.extent import Extent
from hassle_jax.common.trials import Trials
from hassle_jax.run.loop import State, Sums
from hassle_jax.run.plan import Chunk
from hassle_jax.run.programs import Program
from hassle_jax.run.randomness import PAGE
from hassle_jax.run.states import as_state

UNUSED = 2**30 * PAGE  # a step that learning never reaches; evaluation takes its noise from there


class Batch:
    """Trials that stand at the same step."""

    def __init__(self, program: Program, extent: Extent, trials: Trials, born: bool) -> None:
        """If `born`, the trials have a state even at step 0."""
        self.program, self.extent, self.trials, self.born = program, extent, trials, born
        self.seeds = program.to_batch(trials.seed.astype(np.uint32))

    def advance(self, pause: Callable[[], bool], halt: Callable[[], bool]) -> Iterator[int]:
        """Takes `trials` to the end of the run, and yields the steps of each chunk on the way.

        It ends early on `pause`, which waits for an evaluation, or on `halt`, which drops one.
        """
        extent, trials, gap = self.extent, self.trials, self.extent.eval_gap
        while trials.done(extent)[0] < extent.work:
            at = int(trials.step[0])
            if trials.evaluated[0] < at // gap:
                yield from self._evaluate(halt)
            else:
                yield from self._learn(at, min((at // gap + 1) * gap, extent.steps), pause)
            if pause():
                return

    def _learn(self, start: int, stop: int, pause: Callable[[], bool]) -> Iterator[int]:
        program, trials, every = self.program, self.trials, self.extent.every
        numbers = program.numbers(trials.run, frozen=False)
        state = (
            self._send(self._state()) if start or self.born else program.init(numbers, self.seeds)
        )
        for chunk in program.chunks(start, stop, every):
            state, sums = program.advance(numbers, state, self.seeds, chunk)
            intervals, firsts = np.unique(chunk.intervals(every), return_index=True)
            trials.totals[:, intervals] += np.add.reduceat(self._table(sums, chunk), firsts, axis=1)
            trials.step[:] += chunk.steps
            yield chunk.steps * len(trials.seed)
            if pause():
                break
        for table, leaf in zip(trials.state.values(), jax.tree.leaves(state), strict=True):
            table[...] = program.from_batch(leaf, len(table))

    def _evaluate(self, halt: Callable[[], bool]) -> Iterator[int]:
        """A copy plays on from a new episode. Only numbers differ, so nothing compiles."""
        program, trials = self.program, self.trials
        numbers = program.numbers(trials.run, frozen=True)
        state = self._send(jax.tree.map(np.copy, self._state().restarted()))
        total = np.zeros_like(trials.evaluations[:, 0])
        for chunk in program.chunks(UNUSED, UNUSED + self.extent.eval_steps, PAGE):
            if halt():
                return
            state, sums = program.advance(numbers, state, self.seeds, chunk)
            total += self._table(sums, chunk).sum(axis=1)
            yield chunk.steps * len(trials.seed)
        trials.evaluations[:, trials.evaluated[0]] = total
        trials.evaluated[:] += 1

    def _state(self) -> State:
        return as_state(self.program.state, self.trials.state)

    def _send(self, state: State) -> Any:
        return jax.tree.map(self.program.to_batch, state)

    def _table(self, sums: Sums, chunk: Chunk) -> np.ndarray:
        """f64[trials, segments, fields]"""
        count, leaves = len(self.trials.seed), jax.tree.leaves(sums)
        fields = [self.program.from_batch(x, count)[:, : chunk.size] for x in leaves]
        table = np.stack(fields, axis=-1, dtype=float)
        if (spoilt := ~np.isfinite(table[..., : len(MEASURES)]).all(axis=(1, 2))).any():
            raise InputError(
                f"Seed {self.trials.seed[spoilt][0]} got a reward of NaN or infinity. Either the "
                "environment gave it, or its rewards add up past 3e38, or your code gave an "
                "action, an HLO or a task graph's state that is out of range."
            )
        return table
