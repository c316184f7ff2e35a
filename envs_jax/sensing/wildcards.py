"""A sparse table that is filled by assignments with wildcards, of which the last one counts."""

import math
from array import array
from collections.abc import Iterator, Sequence

import numpy as np

from envs_jax._config.errors import InputError

ANY = -1


class Assignments:
    """A wildcard is only expanded where it gives a probability, so `* : * : * 0` costs nothing."""

    def __init__(self, *shape: int) -> None:
        self.shape = shape
        self._index, self._value, self._origin = array("q"), array("d"), array("q")

    def set(self, index: Sequence[int], value: float, origin: int) -> None:
        """`origin` says where in the file it stands."""
        self._index.extend(index)
        self._value.append(value)
        self._origin.append(origin)

    def fill(
        self, prefix: Sequence[int], rest: Sequence[np.ndarray], values: np.ndarray, origins: object
    ) -> None:
        """Sets a whole block: to `values` at the indices `rest`, and to 0 elsewhere."""
        origins = np.broadcast_to(np.asarray(origins, np.int64), values.shape)
        self.set([*prefix, *[ANY] * len(rest)], 0.0, int(origins[0]))
        kept = np.flatnonzero((values != 0) | (rest[-1] == 0))  # so that each row has an origin
        index = [np.full(len(kept), i) for i in prefix] + [x[kept] for x in rest]
        self._index.frombytes(np.stack(index, axis=1).astype(np.int64).tobytes())
        self._value.frombytes(values[kept].tobytes())
        self._origin.frombytes(origins[kept].tobytes())

    @property
    def index(self) -> np.ndarray:
        return np.frombuffer(self._index, np.int64).reshape(-1, len(self.shape))

    def at(self, cells: Sequence[np.ndarray]) -> np.ndarray:
        """The values of some cells, which are given as one array per axis."""
        latest = np.full(len(cells[0]), -1)
        for fixed, rows in self._patterns(np.arange(len(self._value))):
            keys, first = np.unique(self._keys(self.index[rows].T, fixed)[::-1], return_index=True)
            wanted = self._keys(cells, fixed)
            near = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
            latest = np.maximum(latest, np.where(keys[near] == wanted, rows[::-1][first[near]], -1))
        return np.append(self._value, 0.0)[latest]

    def nonzero(self, most: int) -> tuple[tuple[np.ndarray, ...], np.ndarray]:
        """The cells that are not 0, and their values."""
        found, count = [np.zeros(0, np.int64)], 0
        for fixed, rows in self._patterns(np.flatnonzero(np.frombuffer(self._value))):
            corners = np.unique(self._keys(self.index[rows].T, fixed))
            box = np.where(fixed, 1, self.shape).tolist()
            if (count := count + len(corners) * math.prod(box)) > most:
                raise InputError(
                    f"It has over {most:,} probabilities that are not 0, which is the limit."
                )
            offsets = np.ravel_multi_index(np.indices(box, sparse=True), self.shape).ravel()
            found.append((corners[:, None] + offsets).ravel())
        cells = np.unravel_index(np.unique(np.concatenate(found)), self.shape)
        values = self.at(cells)
        return tuple(x[values != 0] for x in cells), values[values != 0]

    def origin(self, *prefix: int) -> int | None:
        """Where the last assignment to a row stands."""
        start = self.index[:, : len(prefix)]
        rows = np.flatnonzero(((start == prefix) | (start == ANY)).all(axis=1))
        return self._origin[rows[-1]] if len(rows) else None

    def _patterns(self, rows: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Groups assignments by the axes that they fix."""
        bits = 1 << np.arange(len(self.shape))
        pattern = (self.index[rows] != ANY) @ bits
        for each in np.flatnonzero(np.bincount(pattern)):
            yield (each & bits) > 0, rows[pattern == each]

    def _keys(self, cells: "Sequence[np.ndarray] | np.ndarray", fixed: np.ndarray) -> np.ndarray:
        return np.ravel_multi_index(
            [x * keep for x, keep in zip(cells, fixed, strict=True)], self.shape
        )
