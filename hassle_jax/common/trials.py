"""How far each seed of each run has come. One seed of one run is a trial."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from hassle_jax.common.curves import MEASURES, Curves
from hassle_jax.common.extent import Extent
from hassle_jax.common.results import Run


class Trials(NamedTuple):
    """All that is needed to continue some trials. They lie along the first axis of every array."""

    run: np.ndarray  # i64[trials], an index into the sweep
    seed: np.ndarray  # i64[trials]
    step: np.ndarray  # i64[trials]; at 0 there is no state yet
    evaluated: np.ndarray  # i64[trials], evaluations so far
    totals: np.ndarray  # f64[trials, intervals, fields of `Sums`], exact below 2**53
    evaluations: np.ndarray  # f64[trials, evaluations, fields of `Sums`]
    state: dict[str, np.ndarray]  # by dotted path

    @staticmethod
    def blank(
        runs: Sequence[int], extent: Extent, state: Mapping[str, Any], metrics: int = 0
    ) -> "Trials":
        """Every seed of each run in turn. `state` gives one trial's shapes and types."""
        n, fields = len(runs) * extent.seeds, len(MEASURES) + 2 * metrics
        return Trials(
            run=np.repeat(runs, extent.seeds),
            seed=np.tile(extent.seed_range, len(runs)),
            step=np.zeros(n, np.int64),
            evaluated=np.zeros(n, np.int64),
            totals=np.zeros((n, len(extent.stops), fields)),
            evaluations=np.zeros((n, len(extent.eval_stops), fields)),
            state={name: np.zeros((n, *x.shape), x.dtype) for name, x in state.items()},
        )

    @staticmethod
    def of(run: Run, index: int) -> "Trials":
        """What is needed to continue a finished run, as the run of that index."""
        totals = run.curves.totals()
        evaluations = run.evaluation.totals() if run.evaluation else totals[:, :0]
        runs, step, evaluated = (
            np.full(len(totals), x) for x in (index, run.config.steps, evaluations.shape[1])
        )
        return Trials(runs, run.curves.seed, step, evaluated, totals, evaluations, run.state)

    def take(self, rows: Any) -> "Trials":
        state = {name: table[rows] for name, table in self.state.items()}
        return Trials._make([*(table[rows] for table in self[:-1]), state])

    def done(self, extent: Extent, rows: Any = slice(None)) -> np.ndarray:
        """The steps behind each trial, out of `extent.work`."""
        return self.step[rows] + self.evaluated[rows] * extent.eval_steps

    def put(self, rows: Any, part: "Trials") -> None:
        """`part` may come from a shorter run."""
        self.step[rows], self.evaluated[rows] = part.step, part.evaluated
        self.totals[rows, : part.totals.shape[1]] = part.totals
        self.evaluations[rows, : part.evaluations.shape[1]] = part.evaluations
        for name, table in self.state.items():
            table[rows] = part.state[name]

    def curves(self, extent: Extent, metrics: Sequence[str] = ()) -> tuple[Curves, Curves | None]:
        """Those of learning, and those of evaluation if there was any."""
        learning, evaluation = extent.spans
        return (
            Curves.from_totals(self.seed, *learning, self.totals, metrics),
            Curves.from_totals(self.seed, *evaluation, self.evaluations, metrics)
            if extent.eval_every
            else None,
        )
