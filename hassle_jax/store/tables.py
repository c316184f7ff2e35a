"""The curves of a folder's runs as one long table: CSV, or Parquet if that would be too long."""

import csv
from collections.abc import Iterator, Sequence
from hashlib import sha256
from itertools import product, repeat
from pathlib import Path
from typing import Any

import numpy as np

from hassle_jax.common.curves import MEASURES, Curves

MAX_CSV_ROWS = 4_000_000
BATCH = 2**18  # rows that are converted at a time
TYPES = dict.fromkeys(["seed", "step", *MEASURES[:2]], "int64") | dict.fromkeys(MEASURES[2:], "f8")


def name(stem: str, rows: int) -> str:
    return stem + (".csv" if rows <= MAX_CSV_ROWS else ".parquet")


def write(path: Path, labels: Sequence[str], curves: Sequence[Curves]) -> None:
    (_write_csv if path.suffix == ".csv" else _write_parquet)(path, _batches(labels, curves))


def read(
    path: Path, runs: int, seed: np.ndarray, step: np.ndarray, span: np.ndarray, stored: str | None
) -> list[Curves]:
    """Refuses a table that does not hold exactly these rows, with the `stored` checksum."""
    from pyarrow import csv as arrow_csv
    from pyarrow import parquet

    if path.suffix == ".csv":
        options = arrow_csv.ConvertOptions(column_types=TYPES, include_columns=list(TYPES))
        labels = arrow_csv.ParseOptions(newlines_in_values=True)
        table = arrow_csv.read_csv(path, parse_options=labels, convert_options=options)
        if stored is None and not path.read_bytes().endswith(b"\n"):
            raise ValueError("its last row is cut short")
    else:
        table = parquet.read_table(path, columns=list(TYPES))
    if len(table) != runs * len(seed) * len(step):
        raise ValueError("rows are missing")
    seeds, steps, *measures = (table[x].to_numpy().reshape(runs, len(seed), -1) for x in TYPES)
    if (seeds != seed[:, None]).any() or (steps != step).any() or np.isnan(measures[-1]).any():
        raise ValueError("rows are cut short or out of order")
    curves = [Curves(seed, step, span, *(x[i].copy() for x in measures)) for i in range(runs)]
    if stored not in (None, checksum(curves)):
        raise ValueError("its numbers are not those that were stored: it is cut short or edited")
    return curves


def checksum(curves: Sequence[Curves]) -> str:
    """Of the numbers and not the bytes, so that other line ends do no harm."""
    digest = sha256()
    for one, name in product(curves, MEASURES):
        values = getattr(one, name)
        digest.update(np.where(np.isnan(values), np.nan, values + 0.0).astype("<f8").tobytes())
    return digest.hexdigest()[:16]


Batches = Iterator[tuple[str, dict[str, np.ndarray]]]


def _batches(labels: Sequence[str], curves: Sequence[Curves]) -> Batches:
    for label, one in zip(labels, curves, strict=True):
        columns = one.columns()
        for first in range(0, one.goals.size, BATCH):
            yield label, {key: x[first : first + BATCH] for key, x in columns.items()}


def _write_csv(path: Path, batches: Batches) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        file.write(",".join(["label", *TYPES]) + "\n")
        for label, columns in batches:
            # `csv` quotes only those line breaks that it ends rows with.
            quoting: Any = csv.QUOTE_NONNUMERIC if "\r" in label else csv.QUOTE_MINIMAL
            writer = csv.writer(file, lineterminator="\n", quoting=quoting)
            cells = (np.where(x == x, x.astype(object), "").tolist() for x in columns.values())
            writer.writerows(zip(repeat(label), *cells))


def _write_parquet(path: Path, batches: Batches) -> None:
    import pyarrow as pa
    from pyarrow import parquet

    schema = pa.schema({"label": "string"} | TYPES)
    with parquet.ParquetWriter(path, schema, compression="zstd") as writer:
        for label, columns in batches:
            arrays = [pa.array(x, from_pandas=True) for x in columns.values()]  # NaN becomes null
            writer.write_table(pa.table([pa.repeat(label, len(arrays[0])), *arrays], schema=schema))
