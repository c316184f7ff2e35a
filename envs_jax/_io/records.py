"""CSV text as records. `csv` lets a stray quote swallow the rows below it, and here it may not."""

import csv
import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import NamedTuple

from envs_jax._config.errors import InputError

SEPARATORS = "\t;,| "  # the first of equals wins, as a comma may be a decimal mark
NUMERIC = re.compile(r"\W*\d[\W\d]*")
QUOTE_ADVICE = 'Close it, or remove it. A quote inside a quoted cell is written "".'


class Record(NamedTuple):
    """A row of cells. It spans several lines if a quoted cell has line breaks."""

    line: int  # the first, from 1
    cells: list[str]
    spanned: Sequence[str]  # its lines, if they are several


def find_separator(text: str) -> str:
    top = [x.strip(" ") for x in islice(filter(str.strip, _lines(text)), 100)]
    return max(SEPARATORS, key=lambda x: _evenness(top, x))


def read_records(text: str, separator: str, name: str) -> Iterator[Record]:
    """Those that are not empty."""
    taken: list[str] = []

    def source() -> Iterator[str]:
        # Only an open quote joins the added empty line to a record.
        for line in chain(_lines(text), [""]):
            taken.append(line)
            yield line

    line = 1
    try:
        for row in csv.reader(source(), delimiter=separator, skipinitialspace=True):
            if row and not taken[-1]:
                line += sum(cell.count("\n") for cell in row[:-1])
                problem = f"A quote opens here and is never closed. {QUOTE_ADVICE}"
                raise InputError(f"{name}, line {line}: {problem}")
            # Equal cells share their memory, as most of a large table is a few values.
            if any(cells := [sys.intern(cell.strip()) for cell in row]):
                yield Record(line, cells, taken.copy() if len(taken) > 1 else ())
            line += len(taken)
            taken.clear()
    except csv.Error as error:
        problem = f"A quote opens here and is not closed. {QUOTE_ADVICE}"
        problem = problem if len(taken) > 1 else f"This is not CSV: {error}."
        raise InputError(f"{name}, line {line}: {problem}") from None


def require_no_swallowed_rows(
    records: Sequence[Record], separator: str, width: int, name: str
) -> None:
    """Two stray quotes make one cell of all between them, which is valid CSV.

    It differs from a note of several lines in that its later lines would fit the table's columns.
    """
    if not any(x.spanned for x in records):
        return
    sample = islice((x.cells for x in records[1:] if len(x.cells) == width and not x.spanned), 200)
    columns = list(zip(*sample, strict=True))
    # Free text says nothing of what belongs in its column.
    known = {
        i: kinds
        for i, column in enumerate(columns)
        if 2 * len(kinds := set(map(_kind, column))) <= len(column)
    }

    def is_row(line: str) -> bool:
        cells = line.split(separator.strip(" ") or None)
        if len(cells) < width:
            return False
        return 2 * sum(_kind(cells[i]) in kinds for i, kinds in known.items()) >= len(known)

    for line, cells, spanned in records:
        if spanned and (len(cells) not in (1, width) or any(map(is_row, spanned[1:]))):
            breaks = [cell.count("\n") for cell in cells]
            opens = line + sum(breaks[: breaks.index(max(breaks))])
            raise InputError(
                f"{name}, line {opens}: A quote opens here, and takes in the rows down to line "
                f"{line + len(spanned) - 1}. {QUOTE_ADVICE} If those lines are one cell, remove "
                "its line breaks."
            )


def _kind(cell: str) -> str:
    """All numbers are of one kind, and each text is of its own."""
    return "0" if NUMERIC.fullmatch(cell) else cell.strip().strip('"').casefold()


def _lines(text: str) -> Iterator[str]:
    """One at a time. `io.StringIO` would copy the text at four bytes a character."""
    return (found[0] for found in re.finditer(r".*\n|.+", text))


def _evenness(lines: list[str], separator: str) -> float:
    """How many lines it splits, and how many of them equally. A space is the last resort."""
    widths = Counter[int]()
    for line in lines:  # each by itself, so that an open quote hides no others
        with suppress(csv.Error):
            (row,) = csv.reader([line], delimiter=separator, skipinitialspace=True)
            widths[len(row)] += len(row) > 1
    return (widths.total() + max(widths.values(), default=0)) / (3 if separator == " " else 1)
