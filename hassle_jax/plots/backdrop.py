"""The map with its HLOs, behind an animation or a policy."""

import textwrap

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from hassle_jax.learning.aravq import GOAL_HLO
from hassle_jax.plots.scene import NOTHING, Plane, Scene
from hassle_jax.plots.style import DOOR_COLOUR

MOST_NUMERALS = 200
WIDTH = 8.0  # inches


def backdrop(scene: Scene, tinted: bool, dpi: int) -> tuple[Figure, Axes]:
    """It leaves room for a line of text above the map, and a legend below it."""
    rows, columns = scene.hlo.shape
    height = float(np.clip(WIDTH * rows / columns, 1.5, WIDTH - 1))
    figure = Figure(figsize=(WIDTH, height + 1.6), dpi=dpi)
    side, foot = (0.1, 0.95) if scene.plane else (0.02, 0.55)
    tall = height + 1.6
    figure.subplots_adjust(side, foot / tall, 0.98, 1 - 0.85 / tall)
    axes, on_floor = figure.subplots(), scene.hlo != NOTHING
    tints = 0.62 + 0.38 * colormaps["tab20"](7 * scene.hlo % 20)[..., :3]
    image = np.where(on_floor[..., None], tints if tinted else 0.95, 1.0) * np.ones(3)
    image[scene.hlo == GOAL_HLO] = 0.55
    image[scene.walls == 1], image[scene.walls == 2] = 0.3, to_rgb(DOOR_COLOUR)
    axes.imshow(image, interpolation="nearest", aspect="auto" if scene.plane else "equal")
    if scene.attempts:
        _outline(axes, scene.hlo)
        _number(axes, scene)
    if scene.goal:
        axes.plot(
            *scene.goal[::-1], "*", color="black", mec="white", ms=15, zorder=6, clip_on=False
        )
    if scene.plane:
        _scale(axes, scene.plane)
    else:
        axes.set_axis_off()
    title = textwrap.fill(scene.title, 95, max_lines=2, placeholder=" ...")
    figure.text(0.02, 1 - 0.1 / tall, title, va="top", parse_math=False)
    return figure, axes


def _outline(axes: Axes, hlo: np.ndarray) -> None:
    borders = []
    for across, grid in (np.array([0, 1]), hlo), (np.array([1, 0]), hlo.T):
        differ = (grid[:, 1:] != grid[:, :-1]) & (grid[:, 1:] > 0) & (grid[:, :-1] > 0)
        middle = np.argwhere(differ if across[1] else differ.T) + across / 2
        borders.append(np.stack([middle - across[::-1] / 2, middle + across[::-1] / 2], axis=1))
    lines = list(np.concatenate(borders)[..., ::-1])
    axes.add_collection(LineCollection(lines, colors="0.6", lw=0.6), autolim=False)


def _number(axes: Axes, scene: Scene) -> None:
    on_floor = scene.hlo > 0
    areas, first, sizes = np.unique(scene.field[on_floor], return_index=True, return_counts=True)
    centres, hlos = scene.centres, scene.hlo[on_floor][first]
    size = float(np.clip(60 / np.sqrt(len(areas) + 1), 5.5, 11))
    for i in np.argsort(-sizes, kind="stable")[:MOST_NUMERALS]:
        if sizes[i] >= sizes.mean() / 5:
            y, x = centres[areas[i]]
            axes.text(
                x, y, str(hlos[i]), size=size, color="0.2", ha="center", va="center", zorder=4
            )


def _scale(axes: Axes, plane: Plane) -> None:
    for axis, name, low, width in zip((axes.yaxis, axes.xaxis), *plane, strict=True):
        first, last = sorted(axis.get_view_interval())
        nice = MaxNLocator(integer=width % 1 == 0, steps=[1, 2, 5, 10], min_n_ticks=1)
        values = np.array(nice.tick_values(low + width * first, low + width * last))
        cells = (values - low) / width
        inside = (first <= cells) & (cells <= last)
        axis.set_ticks(cells[inside], [f"{x + 0:g}" for x in values[inside]])
        axis.set(label_text=name, visible=bool(name))
