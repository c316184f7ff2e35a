"""The summary table, for a terminal."""

import math

import pandas as pd

from hassle_jax.analysis.labels import short_names
from hassle_jax.analysis.scales import Scale
from hassle_jax.analysis.table import ENDS

LISTED = 30  # rows


def to_text(table: pd.DataFrame) -> str:
    shared, names = short_names(table["label"].tolist())
    shown, first = table.head(LISTED), table.iloc[0]
    differs = {name: table[name].nunique() > 1 for name in ("seeds", "steps", "optimum")}
    rows = [_cells(row, differs, len(table) > 1) for _, row in shown.iterrows()]
    same = [f"{first[name]:,} {name}" for name in ("seeds", "steps") if not differs[name]]
    by_steps = first.measure == Scale.STEPS
    notes = [
        f"{first.measure.capitalize()} in the last sixth, with 95% bootstrap intervals. "
        "IQM: interquartile mean."
    ]
    if table.threshold.notna().any():
        level = f"{first.threshold:,.0f}" if by_steps else f"{first.threshold:g}"
        level = level if table.threshold.nunique() == 1 else "twice the optimum"
        notes.append(
            f"Steps to threshold: until the median seed first gets to {level} (the share that do)."
        )
    if "greedy_median" in table:
        notes.append(
            "Greedy: the median in the last evaluation"
            + (", where no goal counts as one." if by_steps else ".")
        )
    if len(table) > 1:
        other = names[table["label"].tolist().index(first.against)]
        other = other if table.against.nunique() == 1 else "the start on the same case"
        notes.append(f"P(better): the probability that a seed beats one of {other}.")
    if differs["optimum"] and by_steps:
        notes.append("The order and P(better) go by the ratio to each map's optimum.")
    if table.seeds.min() < 10:
        notes.append("With fewer than ten seeds, bootstrap intervals are too narrow.")
    if shown.goalless.any():
        notes.append("A seed with no goal in the last sixth counts one, which flatters its row.")
    if len(table) > LISTED:
        notes.append(f"These are the best {LISTED} of {len(table):,} rows; summary.csv has all.")
    index = names[:LISTED] if len(table) > 1 else [""]
    body = pd.DataFrame(rows, index=index).to_string()
    return "\n".join([", ".join(filter(None, [shared, *same])), body, "", *notes])


def _cells(row: pd.Series, differs: dict[str, bool], compared: bool) -> dict[str, str]:
    cells = {name: f"{round(row[name], 1):,}" for name in differs if differs[name]}
    small, greedy = (",.1f", ",.0f") if row.measure == Scale.STEPS else ("#.3g", ",.4g")
    for heading, name in ("IQM", "iqm"), ("median", "median"), ("mean", "mean"):
        cells[heading] = _interval(row, name, small if abs(row[name]) < 100 else ",.0f")
    if "greedy_median" in row:
        cells["greedy"] = "-" if math.isnan(row.greedy_median) else f"{row.greedy_median:{greedy}}"
    cells["failed"] = f"{row.failed:,} ({row.failed_share:.0%})"
    steps = f"{row.steps_to_threshold:,.0f}" if row.steps_to_threshold < math.inf else "never"
    if not math.isnan(row.threshold):
        cells["steps to threshold"] = f"{steps} ({row.reached_share:.0%})"
    return cells | ({"P(better)": _interval(row, "p_better", ".2f")} if compared else {})


def _interval(row: pd.Series, name: str, form: str) -> str:
    value, low, high = (row[name + end] for end in ENDS)
    if math.isnan(value):
        return "-"
    return f"{value:{form}}" + f" [{low:{form}}, {high:{form}}]" * (not math.isnan(low))
