"""A finished run, and the folder that stores it."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from filelock import FileLock, Timeout
from pydantic import BaseModel

from envs_jax.errors import InputError
from hassle_jax.run.config import Config
from hassle_jax.run.curves import Curves, read_csv, write_csv

FORMAT = 1
RECORD, CURVES, CHECKPOINT = "run.json", "curves.csv", "checkpoint.npz"
LOCK, STAGING = ".lock", ".staging"


class Facts(BaseModel):
    """What was found out about a run."""

    optimal_steps: float
    diverged_seeds: list[int]
    schedule: str
    devices: list[str]
    cores: int
    versions: dict[str, str]
    compile_seconds: float
    train_seconds: float
    steps_per_second: float


@dataclass(frozen=True, repr=False)
class Run:
    config: Config
    facts: Facts
    curves: Curves
    state: dict[str, np.ndarray]  # the final state by dotted path, with seeds along the first axis
    folder: Path | None = None

    def __repr__(self) -> str:
        return (
            f"<Run {self.config.label}: {self.config.seeds} seeds of {self.config.steps:,} steps>"
        )


def save(run: Run, folder: Path) -> None:
    """Writes into a claimed folder. The record arrives last, so it marks a whole run."""
    staging = folder / STAGING
    staging.mkdir(exist_ok=True)
    try:
        write_csv(staging / CURVES, run.config.label, run.curves)
        np.savez(staging / CHECKPOINT, allow_pickle=False, **run.state)
        record = {"format": FORMAT, **run.facts.model_dump(), **run.config.model_dump()}
        (staging / RECORD).write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
        for name in CURVES, CHECKPOINT, RECORD:
            (staging / name).rename(folder / name)
    finally:
        shutil.rmtree(staging)


def load(folder: str | Path) -> Run:
    """Opens a run folder."""
    folder = Path(folder).expanduser()
    config, facts = _read_record(folder)
    with _reading(folder / CURVES):
        curves = read_csv(folder / CURVES, config.seeds)
        if curves.seed.tolist() != list(config.seed_range) or curves.step[-1] != config.steps:
            raise ValueError("rows are missing or out of order")
    with _reading(folder / CHECKPOINT), (folder / CHECKPOINT).open("rb") as file:
        state = dict(np.load(file, allow_pickle=False))
    return Run(config, facts, curves, state, folder)


def holds_run(folder: Path, config: Config) -> bool:
    """True if the folder holds this very run, False if it is free. Refuses any other folder."""
    advice = "Choose another folder with --out, or empty this one."
    if (folder / RECORD).is_file():
        if differences := _read_record(folder)[0].differences(config):
            shown = "; ".join(differences[:3])
            raise InputError(f"{folder} holds another run, in which {shown}. {advice}")
        return True
    if folder.exists():
        if not folder.is_dir():
            raise InputError(f"{folder} is a file. Give --out a new or empty folder.")
        if names := sorted({path.name for path in folder.iterdir()} - {LOCK, STAGING}):
            raise InputError(f"{folder} already holds other files, such as {names[0]}. {advice}")
    return False


@contextmanager
def claim(folder: Path, config: Config) -> Iterator[bool]:
    """Keeps other writers out of a folder. Yields what `holds_run` says."""
    lock = FileLock(folder / LOCK, blocking=False)
    try:
        if not holds_run(folder, config):
            folder.mkdir(parents=True, exist_ok=True)
            lock.acquire()
    except Timeout:
        raise InputError(
            f"Another run is writing to {folder}. Choose another folder with --out."
        ) from None
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from error
    try:
        yield holds_run(folder, config)  # another writer may have finished since the first look
    finally:
        lock.release()
        if (folder / RECORD).exists():  # from here on the record keeps writers out
            with suppress(OSError):
                (folder / LOCK).unlink()


def find_free(base: Path, config: Config) -> Path:
    """The first of `base`, `base-2`, `base-3` and so on that is new or holds this very run."""
    folder, number = base, 1
    while folder.exists():
        with suppress(InputError), claim(folder, config):
            break
        number += 1
        folder = base.with_name(f"{base.name}-{number}")
    return folder


def _read_record(folder: Path) -> tuple[Config, Facts]:
    with _reading(folder / RECORD):
        record = json.loads((folder / RECORD).read_bytes())
        if record["format"] != FORMAT:
            raise ValueError(f"it has format {record['format']}, so it needs a newer hassle-jax")
        return Config.model_validate(record), Facts.model_validate(record)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, LookupError, TypeError, EOFError, BadZipFile) as error:
        reason = str(error).splitlines()[0]
        raise InputError(
            f"{path} is damaged, or is not part of a run that this version can open ({reason})."
        ) from error
