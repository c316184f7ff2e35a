"""Office maps, and their files."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from importlib import resources
from pathlib import Path

import numpy as np

from envs_jax._config.errors import InputError
from envs_jax._io.text import read_text
from envs_jax.office import movingai

WALL, FLOOR, DOOR, GOAL = b"#.DG"
MAX_CELLS, MAX_SIDE = 1024**2, 4096
PAIR = r"[\s(\[]*(\d{1,9})(?:\s*[,;]\s*|\s+)(\d{1,9})[\s)\]]*"
MAX_BYTES = 4 * MAX_CELLS
LEGEND = "A map holds only '#' (wall), '.' or 1 to 9 (floor), 'D' (door) and one 'G' (goal)"

Goal = str | Sequence[int]
"""A row and a column, counted from 0, as a pair or as "3,4". Or the "first" or "last" free cell."""


@dataclass(frozen=True)
class OfficeMap:
    """A rectangle of cells with one goal. Beyond its edge is wall."""

    rows: tuple[str, ...]
    name: str = field(default="map", compare=False)
    first_line: int = field(default=1, compare=False)
    is_movingai: bool = field(default=False, compare=False)

    @property
    def grid(self) -> np.ndarray:
        """u8[rows, columns], each cell's kind."""
        return np.where(self.labels > 0, FLOOR, self._characters)

    @property
    def labels(self) -> np.ndarray:
        """u8[rows, columns], the digit on each cell, or 0."""
        digit = self._characters - ord("0")  # unsigned, so smaller characters wrap around
        return np.where(digit <= 9, digit, 0)

    @property
    def _characters(self) -> np.ndarray:
        return np.frombuffer("".join(self.rows).encode(), np.uint8).reshape(len(self.rows), -1)

    @property
    def goal(self) -> tuple[int, int]:
        """The goal's row and column."""
        return divmod("".join(self.rows).index("G"), len(self.rows[0]))

    def with_goal(self, goal: Goal) -> "OfficeMap":
        """The same map with its goal in another cell. The former goal becomes floor."""
        row, column = self._free_cell(goal)
        cells, labels = self._characters.copy(), self.labels
        for y, x in np.argwhere(cells == GOAL):
            around = labels[max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2]
            label = np.bincount(around[around > 0], minlength=1).argmax() or labels.max()
            cells[y, x] = ord("0") + label if label else FLOOR
        cells[row, column] = GOAL
        return replace(self, rows=tuple(row.tobytes().decode() for row in cells))

    def _free_cell(self, goal: Goal) -> tuple[int, int]:
        free = np.isin(self.grid, (FLOOR, GOAL))
        text = str(goal).strip().lower()
        if text in ("first", "last"):
            return tuple(np.argwhere(free)[0 if text == "first" else -1])
        parts = goal if isinstance(goal, tuple | list | np.ndarray) else [goal]
        if not (match := re.fullmatch(PAIR, ",".join(map(str, parts)))):
            raise InputError(
                f"goal = {goal!r}: it should be ROW,COLUMN counted from 0, or first, or last."
            )
        (row, column), (height, width) = map(int, match.groups()), free.shape
        if row >= height or column >= width:
            raise InputError(
                f"The goal {row},{column} is outside {self.name}, which has the rows 0 to "
                f"{height - 1} and the columns 0 to {width - 1}."
            )
        if not free[row, column]:
            cells = np.argwhere(free)
            y, x = cells[np.abs(cells - (row, column)).sum(axis=1).argmin()]
            problem = f"the goal {row},{column} is not a free cell. The nearest is {y},{x}"
            raise self.error(row, column, f"{problem}, as ROW,COLUMN counted from 0.")
        return row, column

    def error(self, row: int, column: int, problem: str) -> InputError:
        """An error that points to a cell in the user's file."""
        place = f"line {self.first_line + row}, column {column + 1}"
        return InputError(f"{self.name}, {place}: {problem}")


def paper_map(name: str = "office") -> OfficeMap:
    """The six-room office, reconstructed from the text of the HASSLE paper.

    "office-aliased" is the same office, labelled with the fixed HLOs of Experiment 2.
    """
    return parse_map((resources.files(__package__) / f"{name}.txt").read_text("utf-8"), name)


def read_map(path: str | Path, goal: Goal | None = None) -> OfficeMap:
    """Reads a UTF-8 file, like `parse_map`."""
    return parse_map(read_text(path, MAX_BYTES, f"the map {path}"), str(path), goal)


def parse_map(text: str, name: str = "map", goal: Goal | None = None) -> OfficeMap:
    """Parses a text map or a MovingAI map.

    `goal` overrides a text map's goal. A MovingAI map has none, so there `goal` is "last" by
    default. Letter case, trailing spaces and blank lines around the map do not matter.
    """
    if len(text) > MAX_BYTES:
        raise _too_large(name)
    lines = [line.rstrip() for line in text.rstrip().splitlines()]
    if header := movingai.read_header(lines, name):
        office, goal = _from_movingai(lines, name, header), "last" if goal is None else goal
    else:
        office = _from_text(lines, name)
    if np.isin(office.grid, (FLOOR, GOAL)).sum() < 2:
        raise InputError(f"{name} has no floor to start on. Mark floor cells with '.'.")
    if goal is None and not (office.grid == GOAL).any():
        raise InputError(f"{name} has no goal. Mark one floor cell with 'G', or give --goal.")
    return office if goal is None else office.with_goal(goal)


def _from_text(lines: list[str], name: str) -> OfficeMap:
    if not lines:
        raise InputError(f"{name} is empty. {LEGEND}.")
    first = next(i for i, line in enumerate(lines) if line)
    rows = tuple(row.replace("d", "D").replace("g", "G") for row in lines[first:])
    office, width = (
        OfficeMap(rows, name, first + 1),
        int(np.bincount([*map(len, rows)])[1:].argmax()) + 1,
    )
    _check_size(name, len(rows), width)
    _check_cells(office, "[^#.DG1-9]", f"{LEGEND}, with no title or comments")
    _check_width(office, width, "others have")
    if len(goals := np.argwhere(office.grid == GOAL)) > 1:
        raise office.error(goals[1, 0], goals[1, 1], "a second goal. Keep only one 'G'.")
    if office.labels.any() and len(
        bare := np.argwhere((office.grid == FLOOR) & (office.labels == 0))
    ):
        problem = "this floor cell has no digit, but others do. Label all of the floor, or none."
        raise office.error(bare[0, 0], bare[0, 1], problem)
    return office


def _from_movingai(lines: list[str], name: str, header: movingai.Header) -> OfficeMap:
    _check_size(name, header.height, header.width)
    office = OfficeMap(tuple(lines[header.lines :]), name, header.lines + 1, is_movingai=True)
    _check_cells(office, movingai.STRAY, movingai.LEGEND)
    _check_width(office, header.width, "the header says")
    if (height := len(office.rows)) != header.height:
        problem = f"the map has {height} rows where the header says {header.height}."
        raise office.error(min(height, header.height), 0, problem)
    return replace(office, rows=tuple(row.translate(movingai.CELLS) for row in office.rows))


def _check_size(name: str, height: int, width: int) -> None:
    if height * width > MAX_CELLS or max(height, width) > MAX_SIDE:
        raise _too_large(name)


def _too_large(name: str) -> InputError:
    return InputError(
        f"{name} is too large: the limit is {MAX_CELLS:,} cells, as in 1,024 by 1,024, and "
        f"{MAX_SIDE:,} along a side."
    )


def _check_cells(office: OfficeMap, stray: str, legend: str) -> None:
    for y, row in enumerate(office.rows):
        if found := re.search(stray, row):
            raise office.error(y, found.start(), f"{found[0]!r} is not a cell. {legend}.")


def _check_width(office: OfficeMap, width: int, source: str) -> None:
    for y, length in enumerate(map(len, office.rows)):
        if length != width:
            problem = f"this row has {length} cells where {source} {width}."
            fix = "Make all rows equally long." if length else "Remove the blank line."
            raise office.error(y, min(length, width), f"{problem} {fix}")
