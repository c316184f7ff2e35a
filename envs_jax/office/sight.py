"""What the door and goal bits see. The paper says only that they are "directed"."""

from typing import Literal

import numpy as np

from envs_jax.office.layout import COMPASS, GOAL_CELL, Layout, fields
from envs_jax.office.maps import MAX_SIDE

View = Literal["half-plane", "sector", "ray"]
SPREAD = {"half-plane": MAX_SIDE, "sector": 1, "ray": 0}  # cells to a side, per cell ahead
AXIS = 4 * MAX_SIDE  # the range that a sort key reserves for one signed coordinate


def sighted(layout: Layout, view: View, goal_range: int) -> tuple[np.ndarray, np.ndarray]:
    """Two bool[cells, 4], by compass direction: whether a door, and the goal, is in view.

    A cell sees only what belongs to its own room, and no further ahead than its ray reaches.
    """
    room = fields(layout, np.zeros(len(layout.ahead))).astype(np.int64)
    to_goal = layout.position[GOAL_CELL] - layout.position
    ahead, aside = to_goal @ COMPASS.T, np.abs(to_goal @ np.roll(COMPASS, 1, axis=0).T)
    goal = (room == room[GOAL_CELL])[:, None] & (ahead > 0) & (ahead <= layout.distance)
    goal &= (np.maximum(ahead, aside) <= goal_range) & (aside <= SPREAD[view] * ahead)
    if view == "ray":
        return layout.door, goal
    return np.stack([_doors(layout, room, k, SPREAD[view]) for k in range(4)], axis=1), goal


def _doors(layout: Layout, room: np.ndarray, direction: int, spread: int) -> np.ndarray:
    """bool[cells], whether a door is in view in that direction.

    Each iteration moves every cell's search on to the next row or column with a door of its room.
    """

    def key(room: np.ndarray, position: np.ndarray) -> np.ndarray:
        line, along = (position @ COMPASS[[direction, direction - 1]].T + AXIS // 2).T
        return (room * AXIS + line) * AXIS + along

    cell, way = np.nonzero(layout.door & (layout.distance == 1))
    doors = np.append(np.sort(key(room[cell], layout.position[cell] + COMPASS[way])), 2**62)
    own, seen = key(room, layout.position), np.zeros(len(room), bool)
    looking, line = np.arange(len(room)), own // AXIS
    while len(looking):
        line = doors[np.searchsorted(doors, (line + 1) * AXIS)] // AXIS
        ahead = line - own[looking] // AXIS
        near = ahead <= layout.distance[looking, direction]
        looking, line, ahead = looking[near], line[near], ahead[near]
        middle, aside = own[looking] + ahead * AXIS, np.minimum(spread * ahead, MAX_SIDE - 1)
        found = doors[np.searchsorted(doors, middle - aside)] <= middle + aside
        seen[looking[found]] = True
        looking, line = looking[~found], line[~found]
    return seen
