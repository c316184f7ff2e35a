"""The figures and the table that stand in a run folder, or wherever a user wants them."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from hassle_jax.common.results import Run
from hassle_jax.plots.curve import plot
from hassle_jax.plots.landscape import plot_settings, varied
from hassle_jax.plots.metrics import plot_metrics
from hassle_jax.plots.saving import PICTURES
from hassle_jax.store.files import FIGURE, METRICS_FIGURE, SETTINGS_FIGURE, SUMMARY
from hassle_jax.store.outputs import producing

if TYPE_CHECKING:
    import pandas as pd


def complete(runs: Sequence[Run], folder: Path) -> None:
    """What a folder gets when its training ends. One run needs no table."""
    table = None
    if len(runs) > 1:
        from hassle_jax.analysis.table import summarize_all  # pandas is slow to import

        table = summarize_all(runs)
    write(runs, table, folder)


def write(runs: Sequence[Run], table: "pd.DataFrame | None", out: Path) -> list[Path]:
    """`out` is a folder, or the file of the curves, after which the others are then named."""
    names = FIGURE, SETTINGS_FIGURE, METRICS_FIGURE, SUMMARY
    curves, settings, metrics, summary = (out / name for name in names)
    if out.suffix.lower() in PICTURES and not out.is_dir():
        curves, summary = out, out.with_name(f"{out.stem}-{SUMMARY}")
        settings, metrics = (out.with_stem(f"{out.stem}-{x.stem}") for x in (settings, metrics))
    curves.parent.mkdir(parents=True, exist_ok=True)
    written = []
    if table is not None:
        with producing(summary) as draft:
            table.map(_inert).to_csv(draft, index=False, lineterminator="\n")
        written.append(summary)
    # The curves come last, so that they mark a folder as complete.
    figures = [(plot_settings, settings)] * bool(varied(runs))
    figures += [(plot_metrics, metrics)] * any(run.metrics for run in runs)
    for draw, path in [*figures, (plot, curves)]:
        draw(runs, path)
        written.append(path)
    return written


def _inert(cell: object) -> object:
    """A spreadsheet would read a map named "=1+1.txt" as a formula."""
    return f"./{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@")) else cell
