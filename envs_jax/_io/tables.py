"""Users' tables, as spreadsheets and people write them."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from envs_jax._config.errors import InputError
from envs_jax._io.records import find_separator, read_records, require_no_swallowed_rows
from envs_jax._io.text import read_whole

MAX_CHARACTERS = 5 * 10**7
MAX_TITLES = 100  # rows above the data that do not count towards a limit
MISSING = frozenset(["", "?", "-", ".", "na", "n/a", "#n/a", "nan", "null"])
UNITS = "%$€£ "
NUMBER = re.compile(r"[+-]?[\d.,]*\d")
# Not all of NFKC, which would make 102 of 10².
TO_ASCII = {0xFEE0 + i: i for i in range(0x21, 0x7F)} | {ord("\N{MINUS SIGN}"): ord("-")}
WITH_POINT_OR_COMMA = [
    re.compile(rf"[+-]?(\d*|[1-9]\d{{0,2}}([{group}]\d{{3}})+)([{mark}]\d+)?")
    for group, mark in (",.", ".,")
]


class Table(NamedTuple):
    """Rows of equal length. Titles, empty rows and empty last columns are gone."""

    name: str
    rows: list[list[str]]
    lines: list[int]
    separator: str

    def error(self, row: int, problem: str) -> InputError:
        return InputError(f"{self.name}, line {self.lines[row]}: {problem}")

    def numbers(self, column: int) -> dict[str, float | None]:
        """Each different cell as a number, or None. The whole column shows its decimal mark."""
        cells = [row[column] for row in self.rows]
        texts = {cell: _typed(cell).strip(UNITS) for cell in dict.fromkeys(cells)}
        marked = [x for x in texts.values() if NUMBER.fullmatch(x) and not x.lstrip("+-").isdigit()]
        points, commas = (all(form.fullmatch(x) for x in marked) for form in WITH_POINT_OR_COMMA)
        if marked and points and commas:
            # A lone 1.234 is a fraction, unless whole numbers in a European file suggest otherwise.
            large = any(x.isdigit() and len(x) > 2 for x in texts.values()) or len(marked) == 1
            if "," in marked[0] or (self.separator == ";" and large):
                row = next(i for i, cell in enumerate(cells) if texts[cell] == marked[0])
                advice = "Write thousands without one, or give a fraction a fourth digit."
                raise self.error(row, f"In {marked[0]!r}, is that a decimal mark? {advice}")
        group, mark = ".," if commas and not points else ",."
        return {
            cell: number(x.replace(group, "").replace(mark, ".") if points or commas else x)
            for cell, x in texts.items()
        }

    def body(self) -> "Table":
        """Without the header, which joined files have several times."""
        header = self.rows[0]
        worded = any(cell and number(cell) is None for cell in header)
        kept = [i for i, row in enumerate(self.rows) if i and not (worded and row == header)]
        if not kept:
            raise self.error(0, "There is a header, and nothing below it.")
        return self.only(kept)

    def only(self, rows: Sequence[int]) -> "Table":
        return self._replace(rows=[self.rows[i] for i in rows], lines=[self.lines[i] for i in rows])

    def columns(self, headings: Mapping[str, Sequence[str]]) -> dict[str, int]:
        """For each key, the column with the first of its headings that the header has."""
        header = [re.sub(r"\(.*\)", "", x) for x in self.rows[0]]  # a unit may follow
        names = list(map(plain, header))
        found = {k: names.index(x) for k, xs in headings.items() for x in xs[::-1] if x in names}
        self.require_once(found.values(), header)
        return found

    def require_once(self, columns: Iterable[int], header: Sequence[str] = ()) -> None:
        """Refuses a second column with the heading of one of these."""
        header, columns = header or self.rows[0], set(columns)
        for form in plain, _unspaced:
            first: dict[str, int] = {}
            for i, name in enumerate(map(form, header)):
                if name and (j := first.setdefault(name, i)) != i and {i, j} & columns:
                    raise self.repeated(j, i)

    def repeated(self, first: int, second: int) -> InputError:
        a, b = self.rows[0][first], self.rows[0][second]
        return self.error(
            0,
            f"Two columns have the same meaning: {a!r} (column {first + 1}) and {b!r} "
            f"(column {second + 1}). Remove or rename one.",
        )


def as_table(source: Any, most_rows: int | None = None) -> Table:
    """From a file, or from a pandas data frame."""
    if isinstance(source, str | Path):
        return parse_table(read_whole(source, MAX_CHARACTERS, "CSV"), str(source), most_rows)
    if not hasattr(source, "to_csv"):
        raise InputError(
            f"A table should be a file or a data frame, not a {type(source).__name__}."
        )
    if most_rows and len(source) > most_rows:
        raise _too_long("The data frame", most_rows)
    return parse_table(source.to_csv(index=False), "the data frame")


def parse_table(text: str, name: str, most_rows: int | None = None) -> Table:
    """A table of far more than `most_rows` is refused before any row is stored."""
    separator = find_separator(text)
    if most_rows and text.count("\n") > (room := most_rows + MAX_TITLES):
        for _ in islice(read_records(text, separator, name), room, None):
            raise _too_long(name, most_rows)
    found = list(read_records(text, separator, name))
    sizes = Counter(len(x.cells) for x in found if len(x.cells) > 1)
    usual = max(sizes, key=lambda n: (sizes[n], n), default=0)
    require_no_swallowed_rows(found, separator, usual, name)
    titles = next((i for i, x in enumerate(found) if not _is_title(x.cells, usual)), None)
    if titles is None:
        raise InputError(f"{name} holds no table. Separate columns by commas, semicolons or tabs.")
    rows = [x.cells for x in found[titles:]]
    table = Table(name, rows, [x.line for x in found[titles:]], separator)
    width = max(i + 1 for i in range(usual) if any(row[i] for row in rows if len(row) > i))
    for i, row in enumerate(rows):
        if len(row) < width or any(row[width:]):
            hint = " A file may hold one table, with notes only above it." * _is_title(row, usual)
            raise table.error(i, f"This row has {len(row)} cells, and most have {usual}.{hint}")
        del row[width:]
    return table


def number(text: str) -> float | None:
    try:
        return value if math.isfinite(value := float(_typed(text))) else None
    except ValueError:
        return None


def plain(name: str) -> str:
    """Names match whatever their letter case, spaces, hyphens and underscores."""
    return " ".join(_typed(name).casefold().replace("_", " ").replace("-", " ").split())


def word(cell: str) -> str:
    """Values match whatever their letter case, and with or without a full stop."""
    return " ".join(_typed(cell).casefold().split()).removesuffix(".") or cell


def _typed(text: str) -> str:
    """The same for what looks the same: accents composed or not, and full-width forms."""
    return text if text.isascii() else unicodedata.normalize("NFC", text).translate(TO_ASCII)


def _is_title(row: list[str], width: int) -> bool:
    """One cell, or a line of words that a separator happens to split."""
    words = 2 * len(row) <= width and all(number(cell) is None for cell in row)
    return words or sum(map(bool, row)) == 1


def _unspaced(name: str) -> str:
    """Without the spaces that do not part two numbers. A hyphen may be a minus, and stays."""
    return re.sub(r"(?<!\d)[\s_]+|[\s_]+(?!\d)", "", name.casefold())


def _too_long(name: str, most_rows: int) -> InputError:
    return InputError(f"{name} has more than the limit of {most_rows:,} rows. Give fewer.")
