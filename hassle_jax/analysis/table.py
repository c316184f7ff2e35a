"""The summary table: where each run ended up, how soon, and how it compares."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from envs_jax._config.errors import InputError
from hassle_jax.analysis import statistics
from hassle_jax.analysis.bootstrap import bootstrap
from hassle_jax.analysis.labels import find_label
from hassle_jax.analysis.scales import Scale
from hassle_jax.analysis.statistics import Estimate
from hassle_jax.analysis.summary import summarize
from hassle_jax.common.results import Run

THRESHOLD = 2  # times the optimum, by default
SPAN = 5  # times the shortest, for a span that is held against the threshold
CENTRES = "mean", "median", "iqm"
ENDS = "", "_low", "_high"


def summarize_all(
    runs: Sequence[Run], threshold: float | None = None, against: str | None = None
) -> pd.DataFrame:
    """See `hassle_jax.summary_table`."""
    scale = Scale.of(runs)
    by_steps = scale is Scale.STEPS
    if threshold is not None and not (0 if by_steps else -math.inf) < threshold < math.inf:
        kind = "a positive number of steps" if by_steps else "a number"
        raise InputError(f"threshold = {threshold}: it should be {kind}.")
    levels, costs = list(map(scale.levels, runs)), list(map(scale.costs, runs))
    span = max(
        math.ceil(SPAN * max(map(scale.shortest_span, runs))), *(x.config.every for x in runs)
    )
    table = pd.DataFrame([_row(run, scale, threshold, span) for run in runs])
    for rows, samples in _batches(levels):
        band = bootstrap(_centres, samples)
        for i, name in enumerate(CENTRES):
            table.loc[rows, [name + end for end in ENDS]] = np.transpose([x[i] for x in band[:3]])
    order = np.argsort(list(map(statistics.iqm, costs)), kind="stable")
    other = int(order[0]) if against is None else find_label(against, runs)
    for rows, samples in _batches(costs):
        probability = bootstrap(_probability, samples, costs[other][:, None])
        table.loc[rows, ["p_better" + end for end in ENDS]] = np.transpose(probability[:3])
    table.loc[other, ["p_better" + end for end in ENDS]] = np.nan
    table["against"] = runs[other].config.label
    return table.iloc[order].reset_index(drop=True)


def probability_better(a: Run, b: Run) -> Estimate:
    """The probability that a seed of `a` ends better than a seed of `b`. Ties count half."""
    return bootstrap(_probability, *map(Scale.of([a, b]).costs, (a, b)))


def _row(run: Run, scale: Scale, threshold: float | None, span: int) -> dict[str, Any]:
    config, summary, spans = run.config, summarize(run, scale), statistics.pooled(run.curves, span)
    if threshold is None:
        threshold = THRESHOLD * (summary.optimum or np.nan) if scale is Scale.STEPS else np.nan
    crossings = statistics.first_crossing(spans, scale.reached(spans, threshold))
    timed = np.nan if np.isnan(threshold) else 1  # with no threshold, there is nothing to say
    soonest = statistics.median(crossings)
    return {
        "label": config.label,
        **config.varied,
        "seeds": config.seeds,
        "steps": config.steps,
        "measure": str(scale),
        "optimum": np.nan if summary.optimum is None else summary.optimum,
        **{name + end: np.nan for name in CENTRES for end in ENDS},
        **({"greedy_median": summary.evaluation[1]} if summary.evaluation else {}),
        "failed": len(summary.failed_seeds),
        "failed_share": len(summary.failed_seeds) / config.seeds,
        "goalless": len(summary.goalless_seeds),
        "threshold": threshold,
        "span": span,
        "reached_share": timed * np.isfinite(crossings).mean(),
        **{
            "steps_to_threshold" + end: timed * float(x)
            for end, x in zip(ENDS, soonest[:3], strict=True)
        },
    }


def _batches(samples: Sequence[np.ndarray]) -> list[tuple[list[int], np.ndarray]]:
    """Runs with equally many seeds are resampled together, as columns."""
    rows = defaultdict(list)
    for i, sample in enumerate(samples):
        rows[len(sample)].append(i)
    return [(alike, np.stack([samples[i] for i in alike], axis=1)) for alike in rows.values()]


def _centres(samples: np.ndarray, axis: int) -> np.ndarray:
    ordered = np.sort(np.moveaxis(samples, axis, -1))
    n = ordered.shape[-1]
    median = ordered[..., [(n - 1) // 2, n // 2]].mean(axis=-1)
    return np.stack([ordered.mean(axis=-1), median, statistics.iqm_of_sorted(ordered)])


def _probability(a: np.ndarray, b: np.ndarray, axis: int) -> np.ndarray:
    """P(a < b) + P(a = b) / 2, from Mann and Whitney's rank sum."""
    a, b = np.moveaxis(a, axis, -1), np.moveaxis(b, axis, -1)
    n, m = a.shape[-1], b.shape[-1]
    both = np.concatenate([a, np.broadcast_to(b, (*a.shape[:-1], m))], axis=-1)
    return (stats.rankdata(both, axis=-1)[..., n:].sum(axis=-1) - m * (m + 1) / 2) / (n * m)
