"""Tells whether stored work came from the computation that would be done now.

The hash is of the traced program and of every number that it is given, so it needs no list of what
matters, whether in a user's code or in this package's.
"""

from collections.abc import Iterable, Mapping
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import jax
import numpy as np

import envs_jax
import hassle_jax

Provenance = Mapping[str, str]  # `store.migration` says what it holds in earlier formats


class Hasher:
    """Hashes a large table once, though all the runs of a sweep hold it."""

    def __init__(self) -> None:
        self._tables: dict[int, tuple[Any, bytes]] = {}

    def provenance(self, program: str, numbers: Any) -> dict[str, str]:
        parts = program.encode(), *map(self._bytes, jax.tree.leaves(numbers))
        return {"hash": short_hash(parts), "jax": jax.__version__, "source": _source()}

    def _bytes(self, leaf: Any) -> bytes:
        if leaf.size == 1:
            return np.asarray(leaf).tobytes()
        if id(leaf) not in self._tables:  # the leaf is kept, so that its id is not used again
            self._tables[id(leaf)] = leaf, sha256(np.asarray(leaf).tobytes()).digest()
        return self._tables[id(leaf)][1]


def joint(parts: Iterable[Provenance]) -> dict[str, str]:
    """That of all the runs of a folder."""
    first, *_ = parts = list(parts)
    return {**first, "hash": short_hash(part["hash"].encode() for part in parts)}


def mismatch(stored: Provenance, now: Provenance, own_code: bool) -> str | None:
    """In words, why `now` cannot go on from `stored`."""
    if retired := stored.get("retired") or now.get("retired"):
        return retired
    if not ("hash" in stored and "hash" in now):
        # This package's agents are tested to go on from earlier formats as they did.
        unknown = own_code and "hash" in {*stored, *now}
        return "your code is recorded too loosely to tell if it has changed" if unknown else None
    if stored["hash"] == now["hash"]:
        return None
    if stored["jax"] != now["jax"]:  # each version of JAX traces in its own way
        same = stored["source"] == now["source"] and not own_code
        return None if same else f"JAX is {stored['jax']}, and the code may differ too"
    if stored["source"] != now["source"]:
        return (
            "the computation differs, as hassle-jax" + " or your code" * own_code + " has changed"
        )
    return "the code of the agent or of the environment, or JAX's configuration, differs"


def short_hash(parts: Iterable[bytes]) -> str:
    return sha256(b"".join(parts)).hexdigest()[:16]


@cache
def _source() -> str:
    homes = (Path(package.__file__ or "").parent for package in (envs_jax, hassle_jax))
    return short_hash(file.read_bytes() for home in homes for file in sorted(home.rglob("*.py")))
