"""The high-level policy, as arrows between the HLOs."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch
from matplotlib.path import Path

from hassle_jax.learning.aravq import GOAL_HLO
from hassle_jax.plots import style
from hassle_jax.plots.backdrop import backdrop
from hassle_jax.plots.scene import Scene

COMMON = 0.25  # of the attempts from a field; the commonest choice is drawn in any case
RELIABLE = 0.25  # of the attempts at a subgoal reach it


def attempts(scene: Scene) -> pd.DataFrame:
    """One row for each that ended. `first` and `last` are its steps in the scene."""
    record = scene.attempts
    last = np.flatnonzero(record.duration[1:] == 1)
    table = pd.DataFrame(
        {"hlo": record.start, "subgoal": record.subgoal, "subpolicy": record.subpolicy}
        | {"steps": record.duration, "reached": record.seen == record.subgoal}
    ).iloc[last]
    return table.assign(first=last - table.steps + 1, last=last)


def arrows(scene: Scene) -> Figure:
    """Each leads from a field, through where the agent crosses, to the field of its subgoal."""
    figure, axes = backdrop(scene, tinted=True, dpi=150)
    table, centres = attempts(scene).query("hlo != subgoal"), scene.centres
    field, before = scene.field[*scene.path.T], np.maximum(table["last"] - 1, 0)
    inside = (scene.hlo[*scene.path[before].T] == table.hlo) & ~scene.over[before]
    table = table.assign(source=field[before], target=field[table["last"]])[inside]
    for source, choices in table.groupby("source"):
        shares = choices.subgoal.value_counts(normalize=True)
        for subgoal, share in shares[shares >= min(COMMON, shares.max())].items():
            tries = choices[choices.subgoal == subgoal]
            reached = tries.reached.mean() >= RELIABLE
            ends = tries[tries.reached if reached else tries.target != source]
            if len(ends):
                target = ends.target.mode()[0]
                start, end = centres[source], centres[target]
                crossing = np.median(scene.path[ends["last"][ends.target == target]], axis=0)
                if reached and subgoal == GOAL_HLO:
                    end = np.array(scene.goal or crossing)
                    crossing = (start + end) / 2
                arrow = _arrow(start, crossing, end, share, len(centres))
                arrow.set(**{} if reached else {"color": style.VERMILION, "ls": ":"})
                axes.add_patch(arrow)
    figure.text(
        0.02,
        0.01,
        "An arrow leads from an HLO to the subgoal chosen there, and is thin if that is rarer. "
        "If it is dotted, the subgoal\nis mostly missed, and it shows where the agent ends up. An "
        "area with no arrow was not visited, or never left.",
        size="small",
    )
    return figure


def _arrow(
    start: np.ndarray, crossing: np.ndarray, end: np.ndarray, share: float, fields: int
) -> FancyArrowPatch:
    """It stops short of the number at either end."""
    size = float(np.clip(10 / np.sqrt(fields), 0.9, 2))
    begin, stop = start + 0.2 * (crossing - start), end + 0.3 * (crossing - end)
    points = np.array([begin, crossing, stop + 1e-3])[:, ::-1]
    return FancyArrowPatch(
        path=Path(points, [Path.MOVETO, Path.CURVE3, Path.CURVE3]),
        arrowstyle="-|>",
        mutation_scale=8 * size,
        lw=1.3 * size * share,
        color=style.BLUE,
        zorder=3,
    )
