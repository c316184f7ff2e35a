"""Tells wafer maps that are stacked as grids from a table with a row for each wafer."""

from collections.abc import Sequence

import numpy as np

MAX_HEIGHT = 200
OBLONG = 1.5  # the most by which the sides of a grid are taken to differ


def grid_height(
    lines: np.ndarray, names: Sequence[str], present: np.ndarray, lots: bool
) -> int | None:
    """The rows of one grid, or None if nothing suggests that rows belong together.

    Args:
        lines: i64[rows], each row's line in the file.
        names: Each row's wafer, or "" if it names none.
        present: bool[rows, columns], the cells that hold a result.
        lots: Whether blocks of rows may be lots. They then count as grids only if near square.
    """
    kept = present.any(axis=1)  # the others may be captions
    lines, named, present = lines[kept], np.array(names)[kept], present[kept]
    height = None
    if len(set(named)) < len(named):
        height = _block_height(np.diff(lines) > 1) or _block_height(named[1:] != named[:-1])
    if height and lots and not 1 / OBLONG <= height / present.shape[1] <= OBLONG:
        height = None
    return height or _outline_period(present)


def _block_height(breaks: np.ndarray) -> int | None:
    """From bool[rows - 1], whether a block ends below each row. One stray break means nothing."""
    heights = np.diff([-1, *np.flatnonzero(breaks), len(breaks)])
    regular = len(heights) > 2 or (len(heights) == 2 and heights[0] == heights[1])
    return height if regular and (height := int(np.median(heights))) > 1 else None


def _outline_period(present: np.ndarray) -> int | None:
    """The rows of a round wafer widen and narrow, and those of the next do so again."""
    outline = present.argmax(axis=1) * present.shape[1] + present[:, ::-1].argmax(axis=1)

    def changes(lag: int) -> float:
        return float((outline[lag:] != outline[:-lag]).mean())

    lags = range(3, min(len(outline) // 3, MAX_HEIGHT) + 1)
    return next((x for x in lags if changes(x) + 0.1 < changes(1) / 2), None)
