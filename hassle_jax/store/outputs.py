"""Writes results under names that a user may have taken, and loses nothing of theirs.

Each folder has a list of hashes of what we wrote there. A file that is not on the list is a user's,
or was edited by one, and is renamed before its name is used again.
"""

import filecmp
import os
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import file_digest, sha256
from itertools import count
from pathlib import Path

from hassle_jax.common.progress import say
from hassle_jax.store.files import WRITTEN, replacing


@contextmanager
def producing(path: Path) -> Iterator[Path]:
    """Yields a name to write to. The file then takes the place of `path` in one step."""
    with replacing(path) as draft:
        yield draft
        make_way(path, draft)


def write_text(path: Path, text: str) -> None:
    """Ends it with a line break."""
    with producing(path) as draft:
        draft.write_text(text + "\n", encoding="utf-8")


def make_way(path: Path, draft: Path) -> None:
    """Call this before `draft` is renamed to `path`."""
    if path.is_file() and not _is_ours(path) and not filecmp.cmp(path, draft, shallow=False):
        _set_aside(path)
    if (entry := _entry(path.name, draft)) not in _listed(path.parent):
        # Appending lets several processes write into one folder.
        with (path.parent / WRITTEN).open("ab") as listing:
            listing.write(entry + b"\n")


def remove_if_ours(path: Path) -> None:
    if path.is_file() and _is_ours(path):
        path.unlink()


def vacate(path: Path) -> None:
    """Frees the name, whoever has it."""
    remove_if_ours(path)
    if path.is_file():
        _set_aside(path)


def _set_aside(path: Path) -> None:
    names = (path.with_stem(f"{path.stem}.kept-{number}") for number in count(1))
    kept = path.rename(next(name for name in names if not os.path.lexists(name)))
    say(f"{path} may hold work of yours, so it is kept as {kept.name}.")


def _is_ours(path: Path) -> bool:
    return _entry(path.name, path) in _listed(path.parent)


def _entry(name: str, content: Path) -> bytes:
    """The name counts, as a user may have copied one of our files to keep it."""
    with content.open("rb") as file:
        return file_digest(file, lambda: sha256(os.fsencode(name))).hexdigest().encode()


def _listed(folder: Path) -> list[bytes]:
    listing = folder / WRITTEN
    return listing.read_bytes().split() if listing.exists() else []
