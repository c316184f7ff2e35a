"""A finished run, and the folder that stores it."""

import json
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import count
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
LOCK, STAGING = ".hassle-jax.lock", ".hassle-jax.staging"


class Facts(BaseModel):
    """What was found out about a run."""

    optimal_steps: float
    diverged_seeds: list[int]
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


class Occupied(InputError):
    def __init__(self, problem: str) -> None:
        super().__init__(f"{problem} Give --out a new or empty folder.")


class StoreError(OSError):
    """A run finished, but could not be written. It is kept in `run`."""

    run: Run


def save(run: Run, folder: Path) -> None:
    """Writes into a claimed folder. The record arrives last, so it marks a whole run."""
    staging = folder / STAGING
    try:
        staging.mkdir(exist_ok=True)
        write_csv(staging / CURVES, run.config.label, run.curves)
        np.savez(staging / CHECKPOINT, allow_pickle=False, **run.state)
        record = {"format": FORMAT, **run.facts.model_dump(), **run.config.model_dump()}
        (staging / RECORD).write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
        for name in CURVES, CHECKPOINT, RECORD:
            (staging / name).rename(folder / name)
    except OSError as cause:
        error = StoreError(f"The run finished, but cannot be written to {folder}: {cause}")
        error.run = run
        raise error from cause
    finally:
        shutil.rmtree(staging, ignore_errors=True)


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


def as_folder(out: str | Path) -> Path:
    if out == "":
        raise InputError("The output folder's name is empty. Write '.' for the current folder.")
    return Path(out).expanduser()


def require_free(folder: Path) -> None:
    """Refuses a folder unless it is new or empty."""
    if folder.exists():
        if not folder.is_dir():
            raise Occupied(f"{folder} is a file.")
        if names := sorted({path.name for path in folder.iterdir()} - {LOCK, STAGING}):
            raise Occupied(f"{folder} already holds other files, such as {names[0]}.")


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    """Reports a folder that cannot be made as bad input."""
    try:
        yield
    except Timeout:
        raise Occupied(f"Another run is writing to {folder}.") from None
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from error


@contextmanager
def claim(folder: Path, config: Config) -> Iterator[Path]:
    """Keeps other writers out of a folder, which must be free or hold this very run."""
    lock = FileLock(folder / LOCK, blocking=False)
    with writing_to(folder):
        if not _holds(folder, config):
            folder.mkdir(parents=True, exist_ok=True)
            lock.acquire()
    try:
        _holds(folder, config)  # another writer may have finished since the first look
        yield folder
    finally:
        lock.release()
        if is_finished(folder):  # from here on the record keeps writers out
            with suppress(OSError):
                (folder / LOCK).unlink()


@contextmanager
def claim_numbered(base: Path, config: Config) -> Iterator[Path]:
    """Claims the first of `base`, `base-2`, `base-3` and so on that it can."""
    with ExitStack() as stack:
        for number in count(1):
            with suppress(Occupied):
                folder = stack.enter_context(
                    claim(base.with_name(base.name + f"-{number}" * (number > 1)), config)
                )
                break
        yield folder


def is_finished(folder: Path) -> bool:
    return (folder / RECORD).is_file()


def _holds(folder: Path, config: Config) -> bool:
    """True if the folder holds this very run, False if it is free. Refuses any other folder."""
    if not is_finished(folder):
        require_free(folder)
        return False
    try:
        differences = _read_record(folder)[0].differences(config)
    except InputError as error:
        raise Occupied(str(error)) from error
    if differences:
        raise Occupied(f"{folder} holds another run, in which {'; '.join(differences[:3])}.")
    return True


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
