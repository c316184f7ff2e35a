"""What is drawn of one agent at play, on a grid: the map, or else a plane through its places."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

NOTHING = -1


class Plane(NamedTuple):
    """The axes of a world without a map: first down the rows, then along the columns."""

    names: list[str]
    low: np.ndarray  # f64[2], the value in the first cell
    width: np.ndarray  # f64[2], of a cell


@dataclass(frozen=True)
class Scene:
    title: str
    path: np.ndarray  # i64[steps, 2], the row and column after each step
    over: np.ndarray  # bool[steps], an episode ended there, or a goal was reached
    attempts: Any  # HASSLE's `Attempt` after each step, or None
    hlo: np.ndarray  # i64[rows, columns]; NOTHING off the floor
    field: np.ndarray  # i64[rows, columns], numbers the areas of one HLO that hang together
    walls: np.ndarray  # i64[rows, columns]: 1 for a wall, 2 for a door
    heading: np.ndarray | None = None  # i32[steps]
    goal: tuple[int, int] | None = None
    plane: Plane | None = None

    @property
    def centres(self) -> np.ndarray:
        """f64[fields, 2]: each one's mean, or its nearest cell if that lies outside it."""
        cells = np.argwhere(self.field != NOTHING)
        owner = self.field[*cells.T]
        sums = np.stack([np.bincount(owner, x) for x in cells.T], axis=1)
        means = sums / np.maximum(np.bincount(owner), 1)[:, None]
        order = np.lexsort([np.abs(cells - means[owner]).sum(axis=1), owner])
        present, first = np.unique(owner[order], return_index=True)
        outside = self.field[*means[present].round().astype(int).T] != present
        means[present[outside]] = cells[order[first[outside]]]
        return means
