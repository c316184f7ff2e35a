"""What the figures share."""

from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import (
    AutoLocator,
    EngFormatter,
    LogLocator,
    NullFormatter,
    StrMethodFormatter,
)

from hassle_jax.plots.saving import save_figure

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
# Wine stands in for their yellow, which is too faint on white.
BLUE, SKY, VERMILION, ORANGE, GREEN, PURPLE, WINE, BLACK = COLOURS = (
    "#0072B2", "#56B4E9", "#D55E00", "#E69F00", "#009E73", "#CC79A7", "#882255", "#000000",
)  # fmt: skip
DOOR_COLOUR = "#B08968"
OPTIMUM: dict[str, Any] = {"color": "0.3", "ls": (0, (6, 3)), "lw": 0.8}


def steps_axis(axes: Axes, steps: int) -> None:
    axes.set(xlabel="Steps of learning", xlim=(0, 1.01 * steps))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    plain_frame(axes)


def plain_frame(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.2)


def log_axes(
    axes: Axes, measure: str, steps: int, optimum: float | None, several: bool = False
) -> None:
    """Finishes a plot of steps per goal or episode: a log axis, with the lowest optimum marked."""
    if optimum:
        mark_optimum(axes, optimum, "lowest " * several + f"optimum, {optimum:,.1f}")
    axes.set(ylabel=measure.capitalize(), yscale="log")
    steps_axis(axes, steps)
    plain_log_ticks(axes.yaxis)


def mark_optimum(axes: Axes, optimum: float, label: str) -> None:
    axes.axhline(optimum, label=label, **OPTIMUM)


def plain_log_ticks(axis: Axis, dense: float = 1000) -> None:
    """Ordinary numbers on a log axis. One that spans less than `dense` gets more of them."""
    low, high = axis.get_view_interval()
    locator = LogLocator(subs=(1, 2, 5) if high < dense * low else (1,))
    axis.set_major_locator(locator if high > 5 * low else AutoLocator())
    axis.set(major_formatter=StrMethodFormatter("{x:,.10g}"), minor_formatter=NullFormatter())


def ceiling(
    axes: Axes,
    step: np.ndarray,
    span: np.ndarray,
    colour: str = "0.2",
    label: str = "ceiling: no goal counts as one",
) -> None:
    axes.plot(step, span, color=colour, ls=":", lw=0.9, marker="^" * (len(step) < 5), label=label)


def save_for_print(figure: Figure, stem: Path) -> None:
    """Writes a PNG, and a PDF with the embedded TrueType fonts that publishers ask for."""
    save_figure(figure, stem.with_suffix(".png"), dpi=200)
    with matplotlib.rc_context({"pdf.fonttype": 42}):
        save_figure(figure, stem.with_suffix(".pdf"), metadata={"CreationDate": None})
