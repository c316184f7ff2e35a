"""Runs and run folders as pandas tables."""

import numpy as np
import pandas as pd

from envs_jax._config.errors import InputError
from hassle_jax.analysis.table import summarize_all
from hassle_jax.store.sources import Runs, gather


def summary_table(
    source: Runs, *, threshold: float | None = None, against: str | None = None
) -> pd.DataFrame:
    """One row per run, best first, on its level in the last sixth. Failed seeds count.

    Args:
        source: A run, a sweep, a run folder, or a list of those.
        threshold: The level whose first crossing is timed. For steps per goal it is by default
            twice the optimum.
        against: The label of the run that each is compared with. By default, the best one.
    """
    return summarize_all(gather(source), threshold, against)


def frame(source: Runs, evaluation: bool = False) -> pd.DataFrame:
    """The curves as a pandas table, with one row per run, seed and interval.

    It has the columns of `curves.csv`, `steps_per_goal`, and one for each thing that a sweep
    varied. With `evaluation`, it holds the evaluations instead.
    """
    runs, tables = gather(source), []
    for run in runs:
        if (curves := run.evaluation if evaluation else run.curves) is None:
            raise InputError(f"{run.config.label} was not evaluated. Train it with eval_every.")
        columns = curves.columns() | {"steps_per_goal": curves.steps_per_goal.ravel()}
        tables.append(pd.DataFrame(columns))
    names = pd.DataFrame([{"label": run.config.label} | run.config.varied for run in runs])
    names = names.astype(dict.fromkeys(names.select_dtypes(exclude="number"), "category"))
    rows = names.iloc[np.repeat(range(len(runs)), list(map(len, tables)))]
    return rows.reset_index(drop=True).join(pd.concat(tables, ignore_index=True))
