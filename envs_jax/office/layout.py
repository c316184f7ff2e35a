"""A map turned into look-up tables: where a step leads and what each ray meets."""

from typing import NamedTuple

import numpy as np

from envs_jax.office.maps import DOOR, FLOOR, GOAL, WALL, OfficeMap

COMPASS = np.array([(-1, 0), (0, 1), (1, 0), (0, -1)])  # north, east, south, west
GOAL_CELL = 0


class Layout(NamedTuple):
    """Cell 0 is the goal and the floor follows in reading order. Directions follow `COMPASS`."""

    position: np.ndarray  # i32[cells, 2], row and column
    ahead: np.ndarray  # i32[cells, 4], the cell that a step lands on
    distance: np.ndarray  # i32[cells, 4], to the first wall or door; the adjacent cell is at 1
    door: np.ndarray  # bool[cells, 4], the ray ends on a door
    goal_distance: np.ndarray  # i32[cells, 4], to the goal if it lies on the ray, or else 0
    label: np.ndarray  # u8[cells], the digit on the map, or 0


def lay_out(office: OfficeMap) -> Layout:
    """Builds the tables. Refuses a door that leads nowhere and floor cut off from the goal."""
    grid = np.pad(office.grid, 1, constant_values=WALL)
    is_open = (grid == FLOOR) | (grid == GOAL)
    _check_doors(office, grid, is_open)
    position = np.concatenate([np.argwhere(grid == GOAL), np.argwhere(grid == FLOOR)])
    cells = np.arange(len(position))
    cell_at = np.full(grid.shape, -1)
    cell_at[*position.T] = cells

    def look(reach: np.ndarray | int, at: np.ndarray) -> np.ndarray:
        y, x = np.moveaxis(position[:, None] + np.asarray(reach)[..., None] * COMPASS, -1, 0)
        return at[y, x]

    distance = np.stack([_ray_lengths(is_open, k)[*position.T] for k in range(4)], axis=1)
    landing = look(1 + (look(1, grid) == DOOR), cell_at)  # a door is thin
    to_goal = position[GOAL_CELL] - position
    along = to_goal @ COMPASS.T
    on_ray = (along == np.abs(to_goal).sum(axis=1, keepdims=True)) & (along < distance)
    layout = Layout(
        position=(position - 1).astype(np.int32),
        ahead=np.where(landing < 0, cells[:, None], landing).astype(np.int32),
        distance=distance.astype(np.int32),
        door=look(distance, grid) == DOOR,
        goal_distance=np.where(on_ray, along, 0).astype(np.int32),
        label=office.labels[*(position - 1).T],
    )
    _check_connected(office, layout)
    return layout


def _ray_lengths(is_open: np.ndarray, direction: int) -> np.ndarray:
    """For every cell, the distance to the nearest closed cell in one direction."""
    facing_north = np.rot90(is_open, direction)
    row = np.arange(len(facing_north))[:, None]
    last_closed = np.maximum.accumulate(np.where(facing_north, 0, row), axis=0)
    return np.rot90(row - last_closed, -direction)


def _check_doors(office: OfficeMap, grid: np.ndarray, is_open: np.ndarray) -> None:
    y, x = np.nonzero(grid == DOOR)
    joins = is_open[y - 1, x] & is_open[y + 1, x] | is_open[y, x - 1] & is_open[y, x + 1]
    if not joins.all():
        problem = "this door leads nowhere. A door needs floor on two opposite sides."
        raise office.error(y[~joins][0] - 1, x[~joins][0] - 1, problem)


def _check_connected(office: OfficeMap, layout: Layout) -> None:
    # Every step can be taken back, so the cells that reach the goal are those it reaches.
    ahead = layout.ahead.tolist()
    reached, frontier = {GOAL_CELL}, {GOAL_CELL}
    while frontier:
        frontier = {cell for here in frontier for cell in ahead[here]} - reached
        reached |= frontier
    if cut_off := set(range(len(ahead))) - reached:
        problem = (
            f"the goal is unreachable from here ({len(cut_off):,} of {len(ahead) - 1:,} floor "
            "cells are cut off). Add a door or fill them with '#'."
        )
        row, column = layout.position[min(cut_off)]
        raise office.error(row, column, problem)
