"""What tests and wrong diagnoses cost, from a CSV file or from Turney's files."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from envs_jax._config.errors import InputError
from envs_jax._config.overrides import look_up
from envs_jax._io.tables import (
    MAX_CHARACTERS,
    MISSING,
    Table,
    as_table,
    number,
    parse_table,
    plain,
    word,
)
from envs_jax._io.text import read_whole
from envs_jax.sensing.cases import MAX_CLASSES

MAX_TESTS = 100
MAX_COST = 1e15
HEADINGS = {
    "test": ("test", "name", "feature", "column", "attribute"),
    "cost": ("cost", "price", "full cost"),
    "discounted": ("discounted", "discounted cost", "discount cost"),
    "group": ("group",),
}


class Price(NamedTuple):
    cost: float
    discounted: float  # after another test of its group
    group: str  # empty if it has none


def as_prices(costs: str | Path | Mapping[str, Any]) -> dict[str, Price]:
    """From a file, or from a mapping to a cost or to `(cost, discounted, group)`."""
    if isinstance(costs, Mapping):
        given = {k: x if isinstance(x, tuple | list) else (x, x, "") for k, x in costs.items()}
        if any(len(x) != 3 for x in given.values()):
            raise InputError("A test's cost should be a number, or (cost, discounted, group).")
        names = [plain(str(name)) for name in given]
        for name in (x for x in names if names.count(x) > 1):
            raise InputError(f"Two tests are called {name!r}. Give each a name of its own.")
        prices = {
            k: Price._make([*require_costs(x[:2], "A test's cost"), x[2]]) for k, x in given.items()
        }
    else:
        prices = _read_prices(Path(costs).expanduser())
    if not 0 < len(prices) <= MAX_TESTS:
        raise InputError(f"There are costs for {len(prices)} tests. Give from 1 to {MAX_TESTS}.")
    return prices


def as_losses(losses: Any, classes: Sequence[str]) -> np.ndarray:
    """f64[true class, diagnosis], from the cost of any error, a matrix, or a file of one."""
    if isinstance(losses, str | Path):
        return _read_losses(as_table(losses, MAX_CLASSES), classes)
    matrix, k = require_costs(losses, "A misdiagnosis cost"), len(classes)
    if matrix.shape not in ((), (k, k)):
        raise InputError(f"misdiagnosis should be a number, or a matrix of {k} by {k}.")
    return matrix if matrix.ndim else matrix * (1 - np.eye(k))


def require_costs(values: Any, what: str) -> np.ndarray:
    try:
        costs = np.array(values, float)
    except (TypeError, ValueError):
        costs = np.array(np.nan)
    if not ((costs >= 0) & (costs <= MAX_COST)).all():
        raise InputError(f"{what} should be a number from 0 to {MAX_COST:g}.")
    return costs


def _read_prices(path: Path) -> dict[str, Price]:
    table, columns = _listing(path), dict(zip(HEADINGS, range(4), strict=True))
    if not any(re.fullmatch(r"\W*\d.*", cell) for cell in table.rows[0][1:]):
        table, columns = table.body(), _columns(table)
    if len(table.rows) > MAX_TESTS:
        raise table.error(MAX_TESTS, f"There may be {MAX_TESTS} tests at most.")
    turney = path.suffix.lower() == ".expense" and len(table.rows[0]) == 3
    groups = _read_groups(path.with_suffix(".group")) if turney else {}
    prices: dict[str, Price] = {}
    for i, row in enumerate(table.rows):
        cells = {key: row[j] if j < len(row) else "" for key, j in columns.items()}
        name, cost = cells["test"], _cost(table, i, columns["cost"])
        second = cells.get("discounted", "")
        less = cost if second.casefold() in MISSING else _cost(table, i, columns["discounted"])
        group = groups.get(plain(name)) or plain(word(cells.get("group", "")))
        if not name or plain(name) in map(plain, prices):
            raise table.error(i, f"Each test needs a name of its own, which {name!r} is not.")
        if less != cost and group in MISSING:
            raise table.error(i, f"{name} has a discounted cost, but no group.")
        prices[name] = Price(cost, less, "" if group in MISSING else group)
    return prices


def _listing(path: Path) -> Table:
    """Turney's lines, such as `chol: 7.27, 5.17`, become those of a CSV file."""
    text = read_whole(path, MAX_CHARACTERS, "CSV")
    if path.suffix.lower() in (".cost", ".expense", ".group"):
        text = re.sub(r"(?m)^[^:\n]*$|\.?[ \t]*$", "", text.replace("\t", " ")).replace(":", ",")
    return parse_table(text, str(path), MAX_TESTS)


def _columns(table: Table) -> dict[str, int]:
    """Other columns, such as notes, are passed over. Of two columns, one heading must be known."""
    found = table.columns(HEADINGS)
    if len(table.rows[0]) == 2 and len(found) == 1 and found.get("cost") != 0:
        return {"test": 0, "cost": 1}
    if not {"test", "cost"} <= set(found) or ("group" in found) != ("discounted" in found):
        raise table.error(0, "The header should be `test,cost` or `test,cost,discounted,group`.")
    return found


def _read_groups(path: Path) -> dict[str, str]:
    table, groups = _listing(path), dict[str, str]()
    for i, (name, group, *_) in enumerate(table.rows):
        if groups.setdefault(plain(name), plain(group)) != plain(group):
            raise table.error(i, f"{name} is in another group already. It may be in only one.")
    return groups


def _read_losses(table: Table, classes: Sequence[str]) -> np.ndarray:
    def place(row: int, name: str) -> int:
        value = number(name)
        try:
            known = {word(x): i for i, x in enumerate(classes)}
            return look_up("class", word(name) if value is None else f"{value:.15g}", known)
        except InputError as error:
            raise table.error(row, str(error)) from None

    every = list(range(len(classes)))
    diagnoses = [place(0, name) for name in table.rows[0][1:]]
    for i, diagnosis in enumerate(diagnoses):
        if diagnosis in diagnoses[:i]:
            raise table.repeated(diagnoses.index(diagnosis) + 1, i + 1)
    truths = [place(i, row[0]) for i, row in enumerate(table.rows) if i]
    if not sorted(diagnoses) == sorted(truths) == every:
        problem = f"There should be one row and one column for each of {', '.join(classes)}."
        raise table.error(0, problem)
    matrix = np.array([[_cost(table, i + 1, j + 1) for j in every] for i in every])
    return matrix[np.ix_(np.argsort(truths), np.argsort(diagnoses))]


def _cost(table: Table, row: int, column: int) -> float:
    value = table.numbers(column)[cell := table.rows[row][column]]
    if value is None or not 0 <= value <= MAX_COST:
        raise table.error(row, f"A cost should be a plain number from 0 up, not {cell!r}.")
    return value
