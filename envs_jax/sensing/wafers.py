"""Which dice of which wafers passed: from a user's table, or synthetic."""

import math
import re
from functools import cache
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from envs_jax._config.errors import InputError
from envs_jax._io.tables import MISSING, Table, as_table, number, word
from envs_jax.sensing.grids import grid_height

FAIL, PASS, ABSENT = 0, 1, -1
UNREADABLE = 2
MAX_DICE, MAX_CELLS, MAX_SPAN = 10_000, 5 * 10**7, 1000
RESULTS = (
    dict.fromkeys(["1", "1.0", "pass", "passed", "p", "good", "ok", "true", "yes", "y"], PASS)
    | dict.fromkeys(["0", "0.0", "fail", "failed", "f", "bad", "false", "no", "n"], FAIL)
    | dict.fromkeys(MISSING, ABSENT)
)
HEADINGS = {
    "wafer": ("wafer", "wafer id", "waferid", "wafer number", "id"),
    "lot": ("lot", "lot id"),
    "x": ("x", "die x", "col", "column"),
    "y": ("y", "die y", "row"),
    "pass": ("pass", "passed", "good", "ok", "result", "status", "pass/fail", "pass fail"),
}
SYNTHETIC = "synthetic-"


class Wafers(NamedTuple):
    names: list[str]
    position: np.ndarray  # i64[dice, 2], x and y
    results: np.ndarray  # i8[wafers, dice]: PASS, FAIL or ABSENT

    @property
    def synthetic(self) -> bool:
        return all(name.startswith(SYNTHETIC) for name in self.names)

    def to_csv(self) -> str:
        """With a row for each wafer."""
        header = ["wafer", *(f"x{x}y{y}" for x, y in self.position)]
        cells = np.column_stack([self.names, np.array(["0", "1", ""])[self.results]])
        return "".join(",".join(row) + "\n" for row in [header, *cells])


def read_wafers(source: Any) -> Wafers:
    """Reads a CSV file or a data frame: with a row for each die, or one for each wafer."""
    table = as_table(source)
    columns = table.columns(HEADINGS)
    wafers = (_by_die if {"x", "y"} & set(columns) else _by_wafer)(table, columns)
    if np.ptp(wafers.position, axis=0).max() >= MAX_SPAN:
        raise InputError(f"In {table.name}, x and y should count dice, and span under {MAX_SPAN}.")
    used, dice = ((wafers.results != ABSENT).any(axis=i) for i in (1, 0))
    order = [i for i in np.lexsort(wafers.position.T) if dice[i]]
    names = list(compress(wafers.names, used))
    return Wafers(names, wafers.position[order], wafers.results[used][:, order])


def synthetic_wafers(count: int = 900, seed: int = 0, radius: float = 8.25) -> Wafers:
    """Made-up wafers, by default of 221 dice. A mixture of classes fits them only roughly.

    A wafer is clean, or has a bad edge, centre, side or scratch of random size, or is nearly dead.
    """
    rng, span = np.random.default_rng(seed), np.arange(-int(radius), int(radius) + 1)
    position = np.array([(x, y) for y in span for x in span if math.hypot(x, y) <= radius])
    (x, y), r = position.T / radius, np.hypot(*position.T) / radius
    size, angle, offset = rng.random((3, count, 1))
    across = x * np.cos(2 * np.pi * angle) + y * np.sin(2 * np.pi * angle)
    depths = np.broadcast_arrays(
        -1,
        r - 0.85 + 0.3 * size,
        0.35 + 0.35 * size - r,
        across - 0.4 * size,
        0.1 - abs(across - offset + 0.5),
        1,
    )
    kind = rng.choice(len(depths), (count, 1), p=[0.35, 0.2, 0.15, 0.1, 0.08, 0.12])
    damage = 0.95 / (1 + np.exp(-25 * np.choose(kind, depths)))
    probs = rng.beta(45, 3, (count, 1)) * (1 - 0.2 * r**6) * (1 - damage)
    names = [f"{SYNTHETIC}{i + 1}" for i in range(count)]
    return Wafers(names, position, (rng.random(probs.shape) < probs).astype(np.int8))


def _by_die(table: Table, columns: dict[str, int]) -> Wafers:
    if absent := [key for key in HEADINGS if key not in (*columns, "lot")]:
        raise table.error(0, f"No column is called {absent[0]}. Write `wafer,x,y,pass`.")
    table, wafers, dice = table.body(), dict[str, int](), dict[tuple[str, str], int]()
    ids = [columns[key] for key in ("lot", "wafer") if key in columns]
    x = columns["x"]
    y = columns["y"]
    wafer = np.array(
        [wafers.setdefault(" ".join(row[i] for i in ids), len(wafers)) for row in table.rows]
    )
    die = np.array([dice.setdefault((row[x], row[y]), len(dice)) for row in table.rows])
    for i, cells in enumerate(dice):
        if any((v := number(cell)) is None or v % 1 or abs(v) > 1e9 for cell in cells):
            raise table.error(
                int((die == i).argmax()), f"x and y should be whole numbers, not {cells}."
            )
    spots = np.array([[number(cell) for cell in cells[::-1]] for cells in dice], int)
    position, same = np.unique(spots, axis=0, return_inverse=True)
    _require_size(table, len(wafers), len(position))
    _, first = np.unique(wafer * len(position) + same[die], return_index=True)
    for row in np.setdiff1d(np.arange(len(die)), first)[:1]:
        raise table.error(row, "This die of this wafer stands here again. Keep its last test only.")
    results = np.full((len(wafers), len(position)), ABSENT, np.int8)
    found = _results(table, [columns["pass"]])
    _require_readable(table, [columns["pass"]], found)
    results[wafer, same[die]] = found[:, 0]
    return Wafers(list(wafers), position[:, ::-1], results)


def _by_wafer(whole: Table, columns: dict[str, int]) -> Wafers:
    """Dice whose headings do not give x and y are laid out in a square."""
    header = whole.rows[0]
    has_header = any(_result(cell) == UNREADABLE for cell in header[1:])
    table = whole.body() if has_header else whole
    ids = [columns[key] for key in ("lot", "wafer") if key in columns]
    ids = ids or [0] * any(_result(row[0]) == UNREADABLE for row in table.rows)
    dice = [i for i in range(len(header)) if i not in ids]
    if placed := _placed(whole, dice):
        dice, position = list(placed.values()), np.array(list(placed))
    else:
        whole.require_once(dice if has_header else ())
        side = math.ceil(len(dice) ** 0.5) or 1
        position = np.transpose(np.divmod(np.arange(len(dice)), side)[::-1])
    _require_size(table, len(table.rows), len(dice))
    names, results = [" ".join(row[i] for i in ids) for row in table.rows], _results(table, dice)
    # Grids hold results, but for their captions.
    if not placed and (results == UNREADABLE).any(axis=1).mean() < 1 / 3:
        # The wafers of a lot share its name, and that is no sign of a grid.
        marks = [""] * len(names) if set(columns) == {"lot"} else names
        _require_no_grids(table, marks, results, lots=has_header and "wafer" not in columns)
    _require_readable(table, dice, results)
    return Wafers([name or str(n + 1) for n, name in enumerate(names)], position, results)


def _placed(table: Table, columns: list[int]) -> dict[tuple[int, ...], int]:
    """The column of each position, if most of their headings are positions."""
    spots = {i: spot for i in columns if len(spot := _spot(table.rows[0][i])) == 2}
    placed: dict[tuple[int, ...], int] = {}
    for i, spot in spots.items() if 2 * len(spots) > len(columns) else ():
        if placed.setdefault(spot, i) != i:
            raise table.repeated(placed[spot], i)
    return placed


def _require_no_grids(table: Table, names: list[str], results: np.ndarray, lots: bool) -> None:
    if height := grid_height(np.array(table.lines), names, np.isin(results, (PASS, FAIL)), lots):
        raise InputError(
            f"{table.name} looks like wafer maps stacked as grids of {height} rows, a form that is "
            "not read. Give a row for each die, under the header `wafer,x,y,pass`. If each row is "
            "a whole wafer, head its dice with their positions, such as `x0y0`."
        )


def _spot(heading: str) -> tuple[int, ...]:
    """The numbers in such as `x-1y2`, `die_r0c2` or `die-2-0`, with x first."""
    words = re.findall(r"[a-z]+|(?:(?<!\d)(?<![a-z]{2})-)?\d{1,9}", heading.lower())
    numbers = tuple(int(x) for x in words if not x.isalpha())
    axes = [x for x in words if x in ("x", "c", "col", "y", "r", "row")]
    return numbers[::-1] if axes and axes[0] in ("y", "r", "row") else numbers


def _results(table: Table, columns: list[int]) -> np.ndarray:
    known = cache(_result)
    cells = (known(row[i]) for row in table.rows for i in columns)
    return np.fromiter(cells, np.int8).reshape(-1, len(columns))


def _result(cell: str) -> int:
    value = number(cell)
    return RESULTS.get(word(cell) if value is None else repr(value), UNREADABLE)


def _require_readable(table: Table, columns: list[int], results: np.ndarray) -> None:
    if (unreadable := results == UNREADABLE).any():
        row, i = divmod(int(unreadable.argmax()), len(columns))
        raise table.error(
            row,
            f"A result should be 1 or pass, 0 or fail, or empty, not "
            f"{table.rows[row][columns[i]]!r} as in column {columns[i] + 1}.",
        )


def _require_size(table: Table, wafers: int, dice: int) -> None:
    if not 0 < dice <= MAX_DICE or wafers * dice > MAX_CELLS:
        raise InputError(
            f"{table.name} has {wafers:,} wafers of {dice:,} dice. A wafer may have from 1 to "
            f"{MAX_DICE:,}, and all together {MAX_CELLS:,}."
        )
