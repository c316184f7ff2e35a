"""Waits for what another machine has written to a shared folder."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from envs_jax._config.errors import InputError
from hassle_jax.store.files import CHECKPOINTS

Result = TypeVar("Result")
PATIENCE = 70.0  # seconds; by default NFS remembers for up to 60 that a name was missing


def patiently(read: Callable[[], Result], folder: Path) -> Result:
    """Repeats `read` until it raises nothing, or until any cache must have expired."""
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        with suppress(InputError, OSError):
            return read()
        for path in *reversed(folder.absolute().parents), folder, folder / CHECKPOINTS:
            with suppress(OSError):
                os.scandir(path).close()  # opening a directory makes NFS ask the server again
        time.sleep(0.2)
    return read()
