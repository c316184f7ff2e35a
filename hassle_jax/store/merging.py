"""Joins folders that hold different seeds of the same runs, as a job array leaves them."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from envs_jax._config.errors import InputError
from hassle_jax.common.curves import Curves
from hassle_jax.common.naming import layout_of
from hassle_jax.common.results import Run
from hassle_jax.store import checkpoints, finished, folder


def join(folders: Sequence[Path], out: Path) -> list[Run]:
    """The runs that one command with all of the seeds would have given."""
    if not folders:
        raise InputError("There is nothing to merge. Name at least one run folder.")
    for part in filter(checkpoints.exist, folders):
        raise checkpoints.Unfinished(part)
    parts = sorted(map(finished.load_runs, folders), key=lambda runs: runs[0].config.first_seed)
    for a, b in pairwise(parts):
        _check_neighbours(a, b)
    return [_join(runs, len(parts[0]), out) for runs in zip(*parts, strict=True)]


def _check_neighbours(a: Sequence[Run], b: Sequence[Run]) -> None:
    ours, theirs = ([run.config for run in runs] for runs in (a, b))
    problems = folder.differences(ours, theirs)
    if ours[0].steps != theirs[0].steps:
        problems.append(f"steps is {ours[0].steps}, not {theirs[0].steps}")
    if any(layout_of(x.state) != layout_of(y.state) for x, y in zip(a, b, strict=False)):
        problems.append("the agent's state has other arrays")
    if problems:
        raise InputError(
            f"{a[0].folder} and {b[0].folder} hold different runs: in the first, "
            f"{'; '.join(problems[:3])}. To compare them, use `hassle-jax plot`."
        )
    stop, start = ours[0].seed_range.stop, theirs[0].first_seed
    if start < stop:
        raise InputError(
            f"{a[0].folder} and {b[0].folder} both hold seed {start}. "
            "Give each job its own --first-seed."
        )
    if start > stop:
        raise InputError(
            f"No folder holds the seeds {stop} to {start - 1}. Train them with "
            f"--first-seed {stop} --seeds {start - stop}, and add that folder."
        )


def _join(parts: Sequence[Run], runs: int, out: Path) -> Run:
    first, facts = parts[0], [part.facts for part in parts]
    seeds, seconds = sum(x.config.seeds for x in parts), sum(x.train_seconds for x in facts)
    joint = {
        "devices": [device for x in facts for device in x.devices],
        "processes": sum(x.processes for x in facts),
        "versions": {
            name: ", ".join(dict.fromkeys(x.versions[name] for x in facts))
            for name in first.facts.versions
        },
        "compile_seconds": sum(x.compile_seconds for x in facts),
        "train_seconds": seconds,
        "steps_per_second": runs * seeds * first.config.steps / seconds,
        "median_hlos": None,
        "diverged_seeds": [seed for x in facts for seed in x.diverged_seeds],
    }
    return Run(
        first.config.model_copy(update={"seeds": seeds}),
        first.facts.model_copy(update=joint),
        _stack([part.curves for part in parts]),
        _stack([x.evaluation for x in parts if x.evaluation]) if first.evaluation else None,
        {name: np.concatenate([part.state[name] for part in parts]) for name in first.state},
        out,
    )


def _stack(parts: Sequence[Curves]) -> Curves:
    measures = {k: np.concatenate([x.measures[k] for x in parts]) for k in parts[0].measures}
    return parts[0].with_measures(np.concatenate([x.seed for x in parts]), measures)
