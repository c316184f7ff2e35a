"""A map turned into look-up tables: where a step leads and what each ray meets."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from envs_jax.office.maps import DOOR, FLOOR, GOAL, WALL, OfficeMap

COMPASS = np.array([(-1, 0), (0, 1), (1, 0), (0, -1)])  # north, east, south, west
GOAL_CELL = 0


class Layout(NamedTuple):
    """Cell 0 is the goal and the floor follows in reading order. Directions follow `COMPASS`."""

    position: np.ndarray  # i32[cells, 2], row and column
    ahead: np.ndarray  # i32[cells, 4], the cell that a step lands on
    distance: np.ndarray  # i32[cells, 4], to the first wall or door; the adjacent cell is at 1
    door: np.ndarray  # bool[cells, 4], the ray ends on a door
    label: np.ndarray  # u8[cells], the digit on the map, or 0


def lay_out(office: OfficeMap) -> Layout:
    """Builds the tables. They leave out floor that is cut off from the goal."""
    grid = np.pad(office.grid, 1, constant_values=WALL)
    is_open = (grid == FLOOR) | (grid == GOAL)
    _check_doors(office, grid, is_open)
    position = np.concatenate([np.argwhere(grid == GOAL), np.argwhere(grid == FLOOR)])
    part = _components(_landings(grid, position), True)  # moves are reversible
    position = position[part == part[GOAL_CELL]]
    if len(position) == 1:
        problem = "no floor leads to this goal. Open a way to it, or choose another with --goal."
        raise office.error(*office.goal, problem)
    distance = np.stack([_ray_lengths(is_open, k)[*position.T] for k in range(4)], axis=1)
    return Layout(
        position=(position - 1).astype(np.int32),
        ahead=_landings(grid, position),
        distance=distance.astype(np.int32),
        door=_entry_at(grid, position, distance) == DOOR,
        label=office.labels[*(position - 1).T],
    )


def fields(layout: Layout, kinds: np.ndarray) -> np.ndarray:
    """Numbers the connected areas of equal `kinds`. Doors separate areas. The goal's area is 0."""
    linked = (layout.distance > 1) & (kinds[layout.ahead] == kinds[:, None])
    return _components(layout.ahead, linked)


def cut_off_cells(office: OfficeMap, layout: Layout) -> int:
    """The number of floor cells that cannot reach the goal. No episode starts on them."""
    return int((office.grid == FLOOR).sum()) + 1 - len(layout.ahead)


def look_alike_cells(layout: Layout) -> int:
    """The number of cells whose four distances are also another cell's."""
    keys = layout.distance.astype(np.int64) @ (1 << 14 * np.arange(4))
    _, counts = np.unique(keys, return_counts=True)
    return int(counts[counts > 1].sum())


def _entry_at(table: np.ndarray, position: np.ndarray, reach: np.ndarray | int) -> np.ndarray:
    """[cells, 4], the entry of `table` that is `reach` cells away in each direction."""
    y, x = np.moveaxis(position[:, None] + np.asarray(reach)[..., None] * COMPASS, -1, 0)
    return table[y, x]


def _landings(grid: np.ndarray, position: np.ndarray) -> np.ndarray:
    cells, cell_at = np.arange(len(position), dtype=np.int32), np.full(grid.shape, -1, np.int32)
    cell_at[*position.T] = cells
    landing = _entry_at(
        cell_at, position, 1 + (_entry_at(grid, position, 1) == DOOR)
    )  # jump over doors
    return np.where(landing < 0, cells[:, None], landing)


def _components(ahead: np.ndarray, linked: np.ndarray | bool) -> np.ndarray:
    """i32[cells], each cell's connected component, numbered in order of first appearance."""
    cell, direction = np.nonzero(np.broadcast_to(linked, ahead.shape))
    links = np.ones(len(cell), bool), (cell, ahead[cell, direction])
    return csgraph.connected_components(sparse.coo_array(links, shape=(len(ahead),) * 2))[1]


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
