"""The names in a run folder, and writes that happen whole or not at all."""

import os
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from envs_jax._config.errors import InputError

RECORD, CHECKPOINT, CHECKPOINTS = "run.json", "checkpoint.npz", "checkpoints"
CURVES, EVALUATION = "curves", "evaluation"  # each .csv or .parquet
FIGURE, SETTINGS_FIGURE, SUMMARY = "curve.png", "settings.png", "summary.csv"
METRICS_FIGURE = "metrics.png"
LOCK, STAGING, COMMITTED = ".hassle-jax.lock", ".hassle-jax.staging", ".hassle-jax.committed"
WRITTEN = ".hassle-jax.written"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a name to write to. The file then takes the place of `path` in one step."""
    draft = path.with_name(f".{path.stem}.{os.getpid()}.draft{path.suffix}")
    try:
        yield draft
        _flush(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yields a folder to fill, which then gets the name `path` in one step."""
    staging = path.parent / STAGING
    shutil.rmtree(staging, ignore_errors=True)
    try:
        staging.mkdir()
        yield staging
        for file in staging.iterdir():
            _flush(file)
        staging.rename(path)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def current(folder: Path, name: str) -> Path:
    """Where a file of the finished run is. A writer may have been killed while it moved them."""
    return moving if (moving := folder / COMMITTED / name).exists() else folder / name


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    """Each array's checksum is tested."""
    with path.open("rb") as file:
        return dict(np.lib.npyio.NpzFile(file, allow_pickle=False))


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Reports a place that cannot be written to as bad input."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write to {path}: {error.strerror}.") from error


@contextmanager
def reading(path: Path, fix: str = "") -> Iterator[None]:
    """Reports a file that cannot be read as bad input."""
    try:
        yield
    except InputError:
        raise
    except (FileNotFoundError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"Cannot read {path}: {os.strerror(error.errno or 0)}.") from error
    except (
        *(ValueError, LookupError, TypeError, EOFError, OSError),
        *(BadZipFile, zlib.error, RuntimeError, SyntaxError),  # from a damaged zip header
    ) as error:
        reason = (str(error) or repr(error)).splitlines()[0]
        raise InputError(
            f"{path} is damaged, or is not part of a run that this version can open ({reason})."
            + f" {fix}" * bool(fix)
        ) from error


def _flush(path: Path) -> None:
    """A power cut must not leave the new name on an empty file."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())
