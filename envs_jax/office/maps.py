"""The text format of office maps."""

import re
from dataclasses import dataclass, field
from importlib import resources
from pathlib import Path

import numpy as np

from envs_jax.errors import InputError
from envs_jax.text import read_text

WALL, FLOOR, DOOR, GOAL = b"#.DG"
MAX_SIDE = 1024
MAX_BYTES = 4 * MAX_SIDE**2
LEGEND = "A map holds only '#' (wall), '.' or 1 to 9 (floor), 'D' (door) and one 'G' (goal)"


@dataclass(frozen=True)
class OfficeMap:
    """A rectangle of cells with one goal. Beyond its edge is wall."""

    rows: tuple[str, ...]
    name: str = field(default="map", compare=False)
    first_line: int = field(default=1, compare=False)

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

    def error(self, row: int, column: int, problem: str) -> InputError:
        """An error that points to a cell in the user's file."""
        place = f"line {self.first_line + row}, column {column + 1}"
        return InputError(f"{self.name}, {place}: {problem}")


def paper_map(name: str = "office") -> OfficeMap:
    """The six-room office, reconstructed from the text of the HASSLE paper.

    "office-aliased" has the fixed HLOs of Experiment 2 on its floor.
    """
    return parse_map((resources.files(__package__) / f"{name}.txt").read_text("utf-8"), name)


def read_map(path: str | Path) -> OfficeMap:
    """Reads a map from a UTF-8 text file."""
    return parse_map(read_text(path, MAX_BYTES, f"the map {path}"), str(path))


def parse_map(text: str, name: str = "map") -> OfficeMap:
    """Parses a map. Letter case, trailing spaces and blank lines around it do not matter."""
    lines = [line.rstrip() for line in text.splitlines()]
    filled = [i for i, line in enumerate(lines) if line]
    if not filled:
        raise InputError(f"{name} is empty. {LEGEND}.")
    rows = lines[filled[0] : filled[-1] + 1]
    if len(text) > MAX_BYTES or max(len(rows), *map(len, rows)) > MAX_SIDE:
        raise InputError(f"{name} is too large: the limit is {MAX_SIDE} by {MAX_SIDE} cells.")
    office = OfficeMap(
        tuple(row.replace("d", "D").replace("g", "G") for row in rows), name, filled[0] + 1
    )
    _check_rows(office)
    _check_goal(office)
    if office.labels.any() and len(
        bare := np.argwhere((office.grid == FLOOR) & (office.labels == 0))
    ):
        problem = "this floor cell has no digit, but others do. Label all of the floor, or none."
        raise office.error(bare[0, 0], bare[0, 1], problem)
    return office


def _check_rows(office: OfficeMap) -> None:
    for y, row in enumerate(office.rows):
        if stray := re.search(r"[^#.DG1-9]", row):
            problem = f"{stray[0]!r} is not a cell. {LEGEND}, with no title or comments."
            raise office.error(y, stray.start(), problem)
    lengths = [len(row) for row in office.rows]
    width = int(np.bincount(lengths)[1:].argmax()) + 1
    for y, length in enumerate(lengths):
        if length != width:
            problem = f"this row has {length} cells where others have {width}."
            fix = "Make all rows equally long." if length else "Remove the blank line."
            raise office.error(y, min(length, width), f"{problem} {fix}")


def _check_goal(office: OfficeMap) -> None:
    goals = np.argwhere(office.grid == GOAL)
    if len(goals) == 0:
        raise InputError(f"{office.name} has no goal. Mark one floor cell with 'G'.")
    if len(goals) > 1:
        raise office.error(goals[1, 0], goals[1, 1], "a second goal. Keep only one 'G'.")
    if not (office.grid == FLOOR).any():
        raise InputError(f"{office.name} has no floor to start on. Mark floor cells with '.'.")
