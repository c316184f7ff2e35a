"""Wafer maps: the classes of a failure model, and how some wafers were tested."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from envs_jax.sensing.wafers import ABSENT, FAIL, Wafers
from hassle_jax.plots import style
from hassle_jax.sensing.wafer.choosing import Decisions
from hassle_jax.sensing.wafer.mixture import Mixture

COLUMNS, NUMBERED = 6, 5
FATES = {
    "untested, good, discarded": style.PURPLE,
    "untested, bad, discarded": "0.75",
    "untested, good, packaged": "#BFE3F7",
    "untested, bad, packaged": style.ORANGE,
    "tested, passed": style.BLUE,
    "tested, failed": "0.2",
}


def figure(model: Mixture, wafers: Wafers, handled: Decisions) -> Figure:
    """The wafers that are shown run from the fewest tests to the most."""
    whole = Figure(figsize=(12, 5.6), layout="constrained")
    whole.suptitle("Synthetic wafers" if wafers.synthetic else "Wafers")
    top, bottom = whole.subfigures(2, height_ratios=[1, 1.2], squeeze=False)[:, 0]
    shown = min(len(model.weight), COLUMNS)
    top.suptitle(f"The {shown} commonest of {len(model.weight)} classes", size=10)
    for axes, weight, p_pass in zip(_row(top), *model, strict=False):
        mesh = _map(
            axes, wafers.position, p_pass, f"{weight:.0%} of wafers", cmap="cividis", vmax=1
        )
    top.colorbar(mesh, ax=top.axes, label="Probability of passing", shrink=0.8, pad=0.01)

    bottom.suptitle(f"Held-out wafers, with the first {NUMBERED} tests numbered", size=10)
    order = np.argsort((handled.turn > 0).sum(axis=1), kind="stable")
    picks = order[np.unique(np.linspace(0, len(order) - 1, COLUMNS).round().astype(int))]
    for axes, i in zip(_row(bottom), picks, strict=False):
        turn, results = handled.turn[i], wafers.results[i]
        fate = 2 * np.where(turn > 0, 2, handled.package[i]) + (results == FAIL)
        title = f"{wafers.names[i][:20]}: {(turn > 0).sum()} tests"
        colours = ListedColormap(list(FATES.values()))
        _map(
            axes,
            wafers.position,
            np.where(results == ABSENT, np.nan, fate + 0.5),
            title,
            cmap=colours,
            vmax=len(FATES),
        )
        for j in np.flatnonzero((turn > 0) & (turn <= NUMBERED)):
            x, y = wafers.position[j]
            axes.text(x, y, turn[j], color="white", size=6, ha="center", va="center")
    patches = [Patch(color=colour, label=name) for name, colour in FATES.items()]
    bottom.legend(handles=patches, loc="outside lower center", ncols=3, frameon=False, fontsize=9)
    return whole


def _row(panel: Any) -> list[Axes]:
    for axes in (row := panel.subplots(1, COLUMNS)):
        axes.set_axis_off()
    return list(row)


def _map(
    axes: Axes, position: np.ndarray, values: np.ndarray, title: str, **colours: Any
) -> QuadMesh:
    low, high = position.min(axis=0), position.max(axis=0)
    grid = np.full(high - low + 1, np.nan)
    grid[*(position - low).T] = values
    axes.set_title(title, size=9, parse_math=False)
    axes.set(aspect="equal", ylim=(high[1] + 0.5, low[1] - 0.5))
    return axes.pcolormesh(*map(np.arange, low - 0.5, high + 1), grid.T, vmin=0, **colours)
