"""The work so far of an unfinished run: its plan, and files that each hold some trials.

A checkpoint holds only the trials that moved on since the last one, so its cost does not grow with
the sweep. No file is ever changed, so any number of processes can add theirs.
"""

import json
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np

from envs_jax._config.errors import InputError
from hassle_jax.common import provenance
from hassle_jax.common.config import Config
from hassle_jax.common.trials import Trials
from hassle_jax.store import files, record
from hassle_jax.store.files import CHECKPOINTS
from hassle_jax.store.migration import FORMAT, former_identity

FALL_BACK = "Delete that file, and repeat the command: it resumes from the checkpoints before it."
REPLAN = "Delete that file, and repeat the command: the checkpoints beside it still count."
PATTERN = "checkpoint-????????-*-????????.npz"
DRAFTS = ".checkpoint-*.draft.npz", ".plan.*.draft.json"  # of a writer that was killed
STATE = "state/"


class Unfinished(InputError):
    def __init__(self, folder: Path) -> None:
        super().__init__(f"The run in {folder} is not finished. Repeat its command to resume it.")


def plan(folder: Path) -> Path:
    """The file that says what is being trained."""
    return folder / CHECKPOINTS / "plan.json"


def exist(folder: Path) -> bool:
    return plan(folder).is_file() or bool(names(folder))


def names(folder: Path) -> list[str]:
    return sorted(path.name for path in folder.glob(f"{CHECKPOINTS}/{PATTERN}"))


def read_plan(folder: Path) -> list[Config]:
    return record.read_configs(plan(folder), REPLAN)


def begin(folder: Path, configs: Sequence[Config]) -> None:
    if (folder / CHECKPOINTS).is_dir():
        _remove(folder, *DRAFTS)
        with files.replacing(plan(folder)) as draft:
            record.write(draft, configs, former_mark=_former_mark(folder))
    else:
        with files.new_folder(folder / CHECKPOINTS) as draft:
            record.write(draft / plan(folder).name, configs)


def discard(folder: Path) -> None:
    """Whatever a user has put among the checkpoints stays."""
    _remove(folder, PATTERN, *DRAFTS, plan(folder).name)
    with suppress(OSError):
        (folder / CHECKPOINTS).rmdir()


def _remove(folder: Path, *patterns: str) -> None:
    for pattern in patterns:
        for path in list((folder / CHECKPOINTS).glob(pattern)):
            path.unlink()


class Journal:
    """One process's view of the files. It keeps the last two copies of each trial."""

    def __init__(self, folder: Path, configs: Sequence[Config], rank: int) -> None:
        self.folder, self.rank, self.extent = folder / CHECKPOINTS, rank, configs[0]
        self.seconds = 0.0  # of training, behind the files that were read
        self._mark = _mark((x.identity for x in configs), (x.map for x in configs))
        self._former_mark = _former_mark(folder)
        self._program = provenance.joint(config.program for config in configs)
        self._own_code = any(config.code for config in configs)
        self._files: dict[Path, int] = {}
        self._copies = np.full((2, len(configs), self.extent.seeds), -1)  # numbers in `_files`
        self._known = self._serial = 0

    def read(self, absorb: Callable[[Trials], None]) -> None:
        """Hands over the trials of each file that is new to this process, oldest first."""
        for path in sorted(set(self.folder.glob(PATTERN)) - set(self._files)):
            with files.reading(path, FALL_BACK):
                arrays = files.read_arrays(path)
                state = {k.removeprefix(STATE): x for k, x in arrays.items() if k.startswith(STATE)}
                trials = Trials._make([*(arrays[name] for name in Trials._fields[:-1]), state])
                seeds = self.extent.seed_range
                fits = seeds.start <= trials.seed.min() and trials.seed.max() < seeds.stop
                mark, program = arrays["mark"].item(), json.loads(str(arrays.get("program", "{}")))
                same = not provenance.mismatch(program, self._program, self._own_code)
                fits &= mark == self._former_mark or (mark == self._mark and same)
                if not fits or trials.step.max() > self.extent.steps:
                    raise InputError(f"{path} is from another run. Give --out a new folder.")
                absorb(trials)
                self._note(path, trials)
                self.seconds = max(self.seconds, float(arrays["seconds"]))
                self._serial = max(self._serial, int(path.name.split("-")[1]))

    def write(self, changes: Iterable[Trials], seconds: float) -> None:
        for trials in changes:
            self._serial += 1
            path = self.folder / f"checkpoint-{self._serial:08}-{self.rank}-{uuid4().hex[:8]}.npz"
            arrays = trials._asdict() | {STATE + name: x for name, x in trials.state.items()}
            del arrays["state"]
            arrays["program"] = json.dumps(self._program)
            with files.replacing(path) as draft:
                np.savez(draft, allow_pickle=False, mark=self._mark, seconds=seconds, **arrays)
            self._note(path, trials)
        needed = np.bincount(self._copies.ravel() + 1, minlength=self._known + 1)[1:]
        for path in [path for path, number in self._files.items() if not needed[number]]:
            path.unlink(missing_ok=True)
            del self._files[path]

    def _note(self, path: Path, trials: Trials) -> None:
        newest, before = self._copies
        where = trials.run, trials.seed - self.extent.first_seed
        before[where], newest[where] = newest[where], self._known
        self._files[path] = self._known
        self._known += 1


def _mark(identities: Iterable[dict[str, Any]], maps: Iterable[tuple[str, ...]]) -> str:
    """Tells which runs a checkpoint belongs to."""
    runs = [sorted(identity.items()) for identity in identities]
    return sha256(repr((runs, list(dict.fromkeys(maps)))).encode()).hexdigest()


def _former_mark(folder: Path) -> str | None:
    """That of the checkpoints which an earlier version wrote for this plan."""
    if not plan(folder).is_file():
        return None
    with files.reading(plan(folder), REPLAN):
        runs = record.read_as_stored(plan(folder))
        if runs[0]["format"] == FORMAT:
            return runs[0].get("former_mark")
        return _mark(map(former_identity, runs), (tuple(run["map"]) for run in runs))
