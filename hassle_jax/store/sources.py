"""Runs from whatever a user has at hand."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from envs_jax._config.errors import InputError
from hassle_jax.common.results import Run
from hassle_jax.store.finished import load_runs

Runs = Run | str | Path | Iterable["Runs"]
"""A run, a sweep, a run folder, or a list of those."""


def gather(source: Runs) -> list[Run]:
    """A label that occurs twice gets its folder, or else its position, added."""
    runs = list(_flatten(source))
    if not runs:
        raise InputError("There is no run to look at. Give a run, a sweep or a run folder.")
    for by_folder in True, False:
        counts = Counter(run.config.label for run in runs)
        for i, run in enumerate(runs):
            if counts[run.config.label] > 1 and (run.folder or not by_folder):
                label = f"{run.config.label}, {f'in {run.folder}' if by_folder else f'no. {i + 1}'}"
                runs[i] = replace(run, config=run.config.model_copy(update={"label": label}))
    return runs


def _flatten(source: Runs) -> Iterator[Run]:
    if isinstance(source, Run):
        yield source
    elif isinstance(source, str | Path):
        yield from load_runs(Path(source).expanduser(), state=False)
    else:
        for part in source:
            yield from _flatten(part)
