"""Writes and reads the files of finished runs."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from envs_jax._config.errors import InputError
from hassle_jax.common.curves import Curves
from hassle_jax.common.naming import layout_of
from hassle_jax.common.results import Run, Sweep
from hassle_jax.store import checkpoints, files, outputs, record, tables
from hassle_jax.store.files import CHECKPOINT, COMMITTED, CURVES, EVALUATION, RECORD, current

REMAKE = "Delete checkpoint.npz, and the run's command trains it again from step 0."
RETRAIN = "The curves are intact. Delete that file, and the command trains again from step 0."


def is_finished(folder: Path) -> bool:
    return current(folder, RECORD).is_file()


def save(runs: Sequence[Run], folder: Path) -> None:
    """Writes into a claimed folder. One rename replaces what it held before."""
    labels = [run.config.label for run in runs]
    with files.new_folder(folder / COMMITTED) as draft:
        both = {CURVES: [run.curves for run in runs]}
        both[EVALUATION] = [run.evaluation for run in runs if run.evaluation]
        for stem, curves in both.items():
            if curves:
                rows = len(curves) * curves[0].goals.size
                tables.write(draft / tables.name(stem, rows), labels, curves)
        np.savez(draft / CHECKPOINT, allow_pickle=False, **_pack(runs))
        checksums = {stem: tables.checksum(curves) for stem, curves in both.items() if curves}
        configs, facts = [run.config for run in runs], [run.facts for run in runs]
        record.write(draft / RECORD, configs, facts, checksums=checksums)
    tidy(folder)


def tidy(folder: Path) -> None:
    """Moves committed files into place, and removes what they outdate. It can be repeated."""
    committed = folder / COMMITTED
    if not committed.is_dir():
        return
    checkpoints.discard(folder)
    outputs.vacate(folder / files.FIGURE)
    for name in files.SETTINGS_FIGURE, files.METRICS_FIGURE, files.SUMMARY:
        outputs.remove_if_ours(folder / name)
    for file in sorted(committed.iterdir(), key=lambda file: file.name == RECORD):
        if file.suffix == ".parquet":
            outputs.remove_if_ours((folder / file.name).with_suffix(".csv"))
        if file.name != CHECKPOINT:  # it is large, and the new one goes on from all that it held
            outputs.make_way(folder / file.name, file)
        file.replace(folder / file.name)
    committed.rmdir()


def load(folder: str | Path, *, state: bool = True) -> Run | Sweep:
    """Opens a run folder: a `Run` if it holds one, or else a `Sweep`.

    With `state=False` the checkpoint is not read, and each `Run.state` is empty.
    """
    runs = load_runs(Path(folder).expanduser(), state)
    return runs[0] if len(runs) == 1 else Sweep(runs)


def load_runs(folder: Path, state: bool = True) -> list[Run]:
    if not is_finished(folder) and checkpoints.plan(folder).is_file():
        raise checkpoints.Unfinished(folder)
    if not is_finished(folder) and (reports := sorted(folder.glob("held-out-after-*"))):
        raise InputError(
            f"{folder} holds a search. Its last report is the run folder {reports[-1]}."
        )
    configs, facts, checksums = record.read_finished(current(folder, RECORD))
    extent, n = configs[0], len(configs)
    metrics = [x.metric_names for x in facts]

    def read(stem: str, step: np.ndarray, span: np.ndarray) -> list[Curves]:
        with files.reading(
            path := current(folder, tables.name(stem, n * extent.seeds * len(step))), REMAKE
        ):
            return tables.read(
                path, metrics, np.array(extent.seed_range), step, span, checksums.get(stem)
            )

    learning, testing = extent.spans
    curves = read(CURVES, *learning)
    evaluation: list[Any] = read(EVALUATION, *testing) if extent.eval_every else [None] * n
    states: list[dict[str, np.ndarray]] = [{} for _ in configs]
    if state:
        with files.reading(path := current(folder, CHECKPOINT), RETRAIN):
            states = _unpack(files.read_arrays(path), n, extent.seeds)
    return [Run(*x, folder) for x in zip(configs, facts, curves, evaluation, states, strict=True)]


def _pack(runs: Sequence[Run]) -> dict[str, Any]:
    """Runs whose states look alike share arrays, under a number: `0/runs`, `0/memory.high`."""
    if len(runs) == 1:
        return runs[0].state
    groups = defaultdict(list)
    for i, run in enumerate(runs):
        groups[layout_of(run.state)].append(i)
    arrays = {}
    for number, members in enumerate(groups.values()):
        arrays[f"{number}/runs"] = np.array(members)
        for name in runs[members[0]].state:
            arrays[f"{number}/{name}"] = np.stack([runs[i].state[name] for i in members])
    return arrays


def _unpack(arrays: dict[str, np.ndarray], runs: int, seeds: int) -> list[dict[str, np.ndarray]]:
    states = [arrays]
    if runs > 1:
        states = [{} for _ in range(runs)]
        for key, table in arrays.items():
            number, name = key.split("/")
            if name != "runs":
                for i, part in zip(arrays[f"{number}/runs"], table, strict=True):
                    states[i][name] = part
    if any({len(x) for x in state.values()} != {seeds} for state in states):
        raise ValueError("it holds other seeds")
    return states
