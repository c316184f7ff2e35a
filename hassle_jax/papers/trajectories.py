"""The office with HLO fields and an agent's paths, as in Figures 1 and 3 of the HASSLE paper."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy.ndimage import binary_dilation

from envs_jax.office import OfficeMap
from envs_jax.office.layout import COMPASS, GOAL_CELL, fields
from envs_jax.office.maps import DOOR, WALL
from hassle_jax.plots import style
from hassle_jax.plots.style import DOOR_COLOUR
from hassle_jax.trained.behaviour import Behaviour, Steps

LONGEST, MOST_LABELS = 600, 30  # of a path that is drawn; an untrained agent's would fill the map
LABEL = np.array([2.3, 8.0])  # the room that a label needs, in rows and columns


def trajectories(behaviour: Behaviour, row: int, title: str) -> Figure:
    """Draws the seed in one row of the run: one episode from each of the two farthest rooms."""
    figure = Figure(figsize=(8, 6.9), layout="constrained")
    axes, position = figure.subplots(), behaviour.layout.position
    numerals = _draw_map(axes, behaviour, behaviour.hlos[row])
    episodes = list(_typical_episodes(behaviour, behaviour.steps.of(row)))
    paths = [position[episode.cell] + 0.25 * (2 * i - 1) for i, episode in enumerate(episodes)]
    tall = [numerals + np.array([rise, 0]) for rise in (-1.2, 0, 1.2)]
    labels = _Labels(axes, np.concatenate([*paths, *tall]))
    for episode, path in zip(episodes, paths, strict=True):
        colours = [_colour(i) for i in episode.subpolicy]
        segments = np.stack([path[:-1], path[1:]], axis=1)[..., ::-1]
        axes.add_collection(
            LineCollection(list(segments), colors=colours[1:], lw=2, capstyle="round")
        )
        axes.plot(*path[0, ::-1], "s", mfc="white", mec="black", ms=7, zorder=5)
        for t in np.flatnonzero(episode.duration == 1)[:MOST_LABELS]:
            text = f"({episode.start[t]}, {episode.subgoal[t]}): {episode.subpolicy[t]}"
            labels.add(text, path[max(t - 1, 0)], colours[t])
    used = np.unique(np.concatenate([episode.subpolicy for episode in episodes]))
    handles = [
        Line2D([], [], ls="", marker="s", mfc="white", mec="black", label="start"),
        Line2D([], [], ls="", marker="*", ms=11, color="black", label="goal, HLO 0"),
        Line2D([], [], ls="", marker="o", ms=4, color="black", label="(HLO, subgoal): subpolicy"),
        Line2D([], [], color=DOOR_COLOUR, lw=5, label="door"),
        *(Line2D([], [], color=_colour(i), lw=2, label=f"subpolicy {i}") for i in used),
    ]
    axes.legend(
        handles=handles,
        loc="lower left",
        frameon=False,
        title="Large grey numbers are HLOs",
        alignment="left",
    )
    axes.set_title(title, loc="left")
    return figure


def _colour(subpolicy: int) -> str:
    return style.COLOURS[subpolicy % len(style.COLOURS)]


def _draw_map(axes: Axes, behaviour: Behaviour, hlos: np.ndarray) -> np.ndarray:
    """Returns where the fields' numbers stand."""
    layout, grid = behaviour.layout, OfficeMap(behaviour.run.config.map).grid
    walls = (grid == WALL) & binary_dilation(grid != WALL, np.ones((3, 3)))
    shades = ListedColormap(["white", "0.35", DOOR_COLOUR])
    axes.imshow(walls + 2 * (grid == DOOR), cmap=shades, vmin=0, vmax=2, interpolation="none")
    cell, way = np.nonzero(
        (layout.distance > 1) & (hlos[layout.ahead] > hlos[:, None]) & (hlos[:, None] > 0)
    )
    middle, along = layout.position[cell] + COMPASS[way] / 2, COMPASS[way - 1] / 2
    borders = np.stack([middle - along, middle + along], axis=1)[..., ::-1]
    axes.add_collection(LineCollection(list(borders), colors="0.65", lw=0.9))
    area = fields(layout, hlos)
    numerals = np.array([layout.position[area == i].mean(axis=0) for i in range(1, area.max() + 1)])
    for i, (y, x) in enumerate(numerals, 1):
        axes.text(
            x, y, str(hlos[area == i][0]), size=22, color="0.72", ha="center", va="center", zorder=1
        )
    axes.plot(*layout.position[GOAL_CELL, ::-1], "*", color="black", ms=13, zorder=6)
    axes.set(xlim=(-1, grid.shape[1] + 9), ylim=(grid.shape[0], -1))
    axes.set_axis_off()
    return numerals


def _typical_episodes(behaviour: Behaviour, steps: Steps) -> Iterator[Steps]:
    """From each of the two farthest rooms in which episodes began, the one of median length."""
    ends = np.flatnonzero(steps.episode_over) + 1
    if len(ends) == 0:
        ends = np.array([len(steps.cell)])
    starts = np.concatenate([[0], ends[:-1]])
    room, position = behaviour.rooms[steps.cell[starts]], behaviour.layout.position
    far = np.abs(position - position[GOAL_CELL]).sum(axis=1)
    for r in sorted(set(room), key=lambda r: (r == 0, -far[behaviour.rooms == r].mean()))[:2]:
        chosen = sorted(np.flatnonzero(room == r), key=lambda i: ends[i] - starts[i])
        i = chosen[(len(chosen) - 1) // 2]
        yield steps.of(slice(starts[i], min(ends[i], starts[i] + LONGEST)))


class _Labels:
    """Puts each label on the nearest spot that is clear of other labels and of the paths."""

    def __init__(self, axes: Axes, obstacles: np.ndarray) -> None:
        self.axes = axes
        (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
        rows = np.arange(top + LABEL[0], bottom - LABEL[0])
        columns = np.arange(left + LABEL[1] / 2, right - LABEL[1] / 2)
        spots = np.stack(np.meshgrid(rows, columns), axis=-1).reshape(-1, 2)
        self.spots = spots[(np.abs(spots[:, None] - obstacles) > LABEL / 2 + 0.5).any(-1).all(-1)]

    def add(self, text: str, point: np.ndarray, colour: str) -> None:
        spot = self.spots[np.linalg.norm((self.spots - point) * (1, 0.7), axis=1).argmin()]
        self.spots = self.spots[(np.abs(self.spots - spot) > LABEL).any(axis=-1)]
        self.axes.plot(*np.stack([point, spot]).T[::-1], color="0.25", lw=0.5, zorder=3)
        self.axes.plot(*point[::-1], "o", color=colour, mec="black", mew=0.5, ms=4, zorder=6)
        box = {"boxstyle": "round,pad=0.15", "fc": "white", "ec": colour, "lw": 0.8}
        self.axes.text(spot[1], spot[0], text, size=7, ha="center", va="center", bbox=box, zorder=7)
