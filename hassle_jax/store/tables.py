"""The curves of a folder's runs as one long table: CSV, or Parquet if that would be too long."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np

from hassle_jax.common.curves import MEASURES, Curves, metric_columns

MAX_CSV_ROWS = 4_000_000
BATCH = 2**18  # rows that are converted at a time
TYPES = dict.fromkeys(["seed", "step", *MEASURES[:2]], "int64") | dict.fromkeys(MEASURES[2:], "f8")


def name(stem: str, rows: int) -> str:
    return stem + (".csv" if rows <= MAX_CSV_ROWS else ".parquet")


def write(path: Path, labels: Sequence[str], curves: Sequence[Curves]) -> None:
    """A run that lacks another's metric has empty cells in those columns."""
    types = _types(name for one in curves for name in one.metrics)
    writer = _write_csv if path.suffix == ".csv" else _write_parquet
    writer(path, types, _batches(labels, curves, types))


def read(
    path: Path,
    metrics: Sequence[Sequence[str]],
    seed: np.ndarray,
    step: np.ndarray,
    span: np.ndarray,
    stored: str | None,
) -> list[Curves]:
    """Refuses a table without exactly these rows, or the `stored` checksum. `metrics` is by run."""
    from pyarrow import csv as arrow_csv
    from pyarrow import parquet

    types, runs = _types(name for names in metrics for name in names), len(metrics)
    if path.suffix == ".csv":
        options = arrow_csv.ConvertOptions(column_types=types, include_columns=list(types))
        labels = arrow_csv.ParseOptions(newlines_in_values=True)
        table = arrow_csv.read_csv(path, parse_options=labels, convert_options=options)
        if stored is None and not path.read_bytes().endswith(b"\n"):
            raise ValueError("its last row is cut short")
    else:
        table = parquet.read_table(path, columns=list(types))
    if len(table) != runs * len(seed) * len(step):
        raise ValueError("rows are missing")
    found = {x: table[x].to_numpy().reshape(runs, len(seed), -1) for x in types}
    misplaced = (found["seed"] != seed[:, None]) | (found["step"] != step)
    if misplaced.any() or np.isnan(found["reward"]).any():
        raise ValueError("rows are cut short or out of order")

    def of_run(i: int) -> Curves:
        reported = {name: found[name][i].copy() for name in metric_columns(metrics[i])}
        measures = {name: found[name][i].copy() for name in MEASURES}
        return Curves(seed, step, span, reported=reported, **measures)

    curves = list(map(of_run, range(runs)))
    if stored not in (None, checksum(curves)):
        raise ValueError("its numbers are not those that were stored: it is cut short or edited")
    return curves


def checksum(curves: Sequence[Curves]) -> str:
    """Of the numbers and not the bytes, so that other line ends do no harm."""
    digest = sha256()
    for values in (x for one in curves for x in one.measures.values()):
        digest.update(np.where(np.isnan(values), np.nan, values + 0.0).astype("<f8").tobytes())
    return digest.hexdigest()[:16]


Batches = Iterator[tuple[str, dict[str, np.ndarray]]]


def _types(metrics: Iterable[str]) -> dict[str, str]:
    return TYPES | dict.fromkeys(metric_columns(metrics), "f8")


def _batches(labels: Sequence[str], curves: Sequence[Curves], names: Iterable[str]) -> Batches:
    for label, one in zip(labels, curves, strict=True):
        own, empty = one.columns(), np.broadcast_to(np.nan, one.goals.size)
        columns = {name: own.get(name, empty) for name in names}
        for first in range(0, one.goals.size, BATCH):
            yield label, {key: x[first : first + BATCH] for key, x in columns.items()}


def _write_csv(path: Path, types: dict[str, str], batches: Batches) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        file.write(",".join(["label", *types]) + "\n")
        for label, columns in batches:
            # `csv` quotes only those line breaks that it ends rows with.
            quoting: Any = csv.QUOTE_NONNUMERIC if "\r" in label else csv.QUOTE_MINIMAL
            writer = csv.writer(file, lineterminator="\n", quoting=quoting)
            cells = (np.where(x == x, x.astype(object), "").tolist() for x in columns.values())
            writer.writerows(zip(repeat(label), *cells))


def _write_parquet(path: Path, types: dict[str, str], batches: Batches) -> None:
    import pyarrow as pa
    from pyarrow import parquet

    schema = pa.schema({"label": "string"} | types)
    with parquet.ParquetWriter(path, schema, compression="zstd") as writer:
        for label, columns in batches:
            arrays = [pa.array(x, from_pandas=True) for x in columns.values()]  # NaN becomes null
            writer.write_table(pa.table([pa.repeat(label, len(arrays[0])), *arrays], schema=schema))
