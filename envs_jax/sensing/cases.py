"""A table of past cases: each one's test results, and its true class."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from envs_jax._config.errors import InputError
from envs_jax._config.overrides import look_up
from envs_jax._io.tables import MISSING, NUMBER, UNITS, Table, plain, word

MAX_ROWS, MIN_ROWS = 200_000, 6
MAX_CLASSES = 50
MIN_IDS = 20  # fewer results may all differ by chance
SIDES = "negative", "positive"


class Column(NamedTuple):
    name: str
    values: np.ndarray  # f64[rows], NaN where missing
    words: list[str]  # if it holds text: what the values 0, 1 and so on stand for


class Cases(NamedTuple):
    tests: list[Column]
    labels: np.ndarray  # i64[rows]
    classes: list[str]
    unused: list[str]  # columns that have no cost
    unlabelled: int  # rows that were left out
    has_header: bool = True


def cases_of(
    table: Table, label: str | int, tests: Sequence[str], threshold: float | None
) -> Cases:
    """Without a header, the columns other than the label's are `tests` in that order."""
    has_header = _has_header(table, [*tests, str(label)])
    header = table.rows[0] if has_header else _assumed_header(table, str(label), tests)
    named = set(map(plain, [*tests, str(label)]))
    known = {plain(name): i for i, name in enumerate(header)}
    numbered = {str(i + 1): i for i in range(len(header))} if str(label).isdecimal() else {}
    truth = look_up("label column", plain(str(label)), numbered | known)
    try:
        places = [look_up("column", plain(name), known) for name in tests]
    except InputError as error:
        raise InputError(f"The costs name a test that {table.name} lacks. {error}") from None
    if truth in places:
        raise InputError(f"{header[truth]} is the label, so it cannot be a test. Remove its cost.")
    if has_header:
        table.require_once(i for i, name in enumerate(header) if plain(name) in named)
        table = table.body()
    gaps = _gaps(row[truth] for row in table.rows)
    kept = [i for i, row in enumerate(table.rows) if row[truth].casefold() not in gaps]
    if not MIN_ROWS <= len(kept) <= MAX_ROWS:
        raise InputError(
            f"{table.name} has {len(kept):,} rows with a label. "
            f"Give from {MIN_ROWS} to {MAX_ROWS:,}."
        )
    unlabelled = len(table.rows) - len(kept)
    table = table.only(kept)
    labels, classes = _classes(_column(table, truth, header[truth]), threshold)
    columns = [_column(table, i, name) for i, name in zip(places, tests, strict=True)]
    if not has_header:
        _require_no_id(table, dict(zip(places, columns, strict=True)))
    unused = [
        name or f"column {i + 1}" for i, name in enumerate(header) if i not in (truth, *places)
    ]
    return Cases(columns, labels, classes, unused, unlabelled, has_header)


def _has_header(table: Table, names: Sequence[str]) -> bool:
    first, below = table.rows[0], table.rows[1:]
    if set(map(plain, first)) & {plain(x) for x in names if not x.isdecimal()}:
        return True
    if (
        first in ([str(i + start) for i in range(len(first))] for start in (0, 1))
        and len(first) > 3
    ):
        return True
    words = [
        i
        for i, x in enumerate(first)
        if not NUMBER.match(x.strip(UNITS)) and x.casefold() not in MISSING
    ]
    numbers = [x for x in first if NUMBER.fullmatch(x) and x not in names]
    if len(numbers) > 2 * len(words):  # a case, with a slip in it
        return False
    return bool(words) and not any(row[i] == first[i] for i in words for row in below)


def _assumed_header(table: Table, label: str, tests: Sequence[str]) -> list[str]:
    """The tests are all other columns, or all before the label. Any other choice is a guess."""
    width = len(table.rows[0])
    if not label.isdecimal() or not 1 <= int(label) <= width or width <= len(tests):
        raise table.error(
            0,
            f"No header names {label!r} or any test. Add one, or give --label a column's number, "
            f"from 1 to {width}. The other columns are then the {len(tests)} tests, in the order "
            "of the costs.",
        )
    if len(tests) + 1 not in (width, int(label)):
        raise table.error(
            0,
            f"There is no header, and {width - 1} columns beside the label for {len(tests)} tests. "
            + _which_is_which(tests),
        )
    names = iter(tests)
    return [
        f"column {i}" if i == int(label) else next(names, f"column {i}")
        for i in range(1, width + 1)
    ]


def _require_no_id(table: Table, tests: dict[int, Column]) -> None:
    """Among columns without headings, one that numbers the rows would shift every test's name."""
    spare = len(table.rows[0]) > len(tests) + 1
    for place, (name, values, _) in tests.items():
        whole = (values[~np.isnan(values)] % 1 == 0).all()
        distinct = whole and len(np.unique(values)) >= max(MIN_IDS, 0.9 * len(values))
        if distinct and (spare or len(np.unique(np.sign(np.diff(values)))) == 1):
            raise table.error(
                0,
                f"There is no header, and column {place + 1} looks like an ID, not like {name}. "
                + _which_is_which([x.name for x in tests.values()]),
            )


def _which_is_which(tests: Sequence[str]) -> str:
    return f"Which column is which? Add a header that names {', '.join(tests)} and the others."


def _gaps(cells: Iterable[str]) -> frozenset[str]:
    """Beside a "+", a "-" is a result."""
    return (
        MISSING - {"-"}
        if any(x.startswith("+") and not NUMBER.match(x) for x in cells)
        else MISSING
    )


def _column(table: Table, place: int, name: str) -> Column:
    cells = [row[place] for row in table.rows]
    gaps = _gaps(set(cells))
    counts = Counter(cell for cell in cells if cell.casefold() not in gaps)
    numbers = {cell: x for cell, x in table.numbers(place).items() if cell in counts}
    texts, words = [cell for cell, x in numbers.items() if x is None], []
    if texts and len(counts) - len(texts) > max(len(texts), 5):
        problem = f"{name} holds numbers, but here {texts[0]!r}. Write ? for a missing value."
        raise table.error(cells.index(texts[0]), problem)
    if len(texts) > max(counts.total() / 4, 20):
        problem = f"{name} has {len(texts):,} different texts, such as {texts[0]!r}. "
        raise table.error(cells.index(texts[0]), problem + "Give plain numbers, or fewer kinds.")
    if texts:
        spelling = {word(cell): cell for cell, _ in reversed(counts.most_common())}
        order = {key: i for i, key in enumerate(sorted(spelling))}
        words, numbers = [spelling[key] for key in order], {x: order[word(x)] for x in counts}
    return Column(name, np.array([numbers.get(cell, np.nan) for cell in cells], float), words)


def _classes(column: Column, threshold: float | None) -> tuple[np.ndarray, list[str]]:
    name, values, words = column
    if threshold is not None and words:
        raise InputError(f"A threshold needs numbers, and {name} holds text. Leave it out.")
    found, labels = np.unique(
        values if threshold is None else values >= threshold, return_inverse=True
    )
    if len(found) < 2:
        raise InputError(f"By {name}, all rows are of one class, so there is nothing to diagnose.")
    if len(found) > min(MAX_CLASSES, len(values) / 2):
        raise InputError(
            f"{name} has {len(found):,} different values, too many for classes. Choose another "
            "label, or split this one in two with --threshold."
        )
    return labels, list(SIDES) if threshold is not None else words or [f"{x:.15g}" for x in found]
