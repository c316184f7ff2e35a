"""Offices like the paper's, drawn from a seed: rooms of varied size along a corridor."""

from random import Random
from typing import NamedTuple

import numpy as np

from envs_jax._config.errors import InputError
from envs_jax.office.maps import DOOR, FLOOR, GOAL, WALL, OfficeMap

SHAPES = "straight", "L", "T"
MAX_ROOMS = 72  # with more, a straight corridor would exceed the limit on a map's size
WIDTHS = range(7, 12)  # of a corridor
FRONTS, DEPTHS = range(12, 24), range(9, 19)  # of a room, along its corridor and away from it
DOOR_WIDTH = 3
MARGIN = DEPTHS[-1] + 2
TRIES = 200  # positions tried for one room before the corridor is made longer


class Arm(NamedTuple):
    """A straight piece of corridor. It runs along the rows of `grid`, which may be a transpose."""

    grid: np.ndarray
    rows: range
    columns: range


class StableRandom(Random):
    """Draws only through `random()`, the one method that is stable across Python versions."""

    def among(self, options: range) -> int:
        return options[int(self.random() * len(options))]


def generate(seed: int, rooms: int | None = None) -> OfficeMap:
    """Generates an office, by default of four to eight rooms. The arguments determine the map.

    The corridor is straight if `seed % 3` is 0, an L if it is 1, and a T if it is 2. The goal
    is near one of its ends. No two rooms have the same size, so the sonar can tell them apart.
    """
    if seed < 0:
        raise InputError(f"seed = {seed}: it should be at least 0.")
    if rooms is not None and not 1 <= rooms <= MAX_ROOMS:
        raise InputError(f"rooms = {rooms}: it should be from 1 to {MAX_ROOMS}.")
    name, rng = f"generated-{seed}" + f"-{rooms}" * (rooms is not None), StableRandom(seed)
    usual = rng.among(range(4, 9))
    rooms = rooms or usual
    length = 40 + rooms * rng.among(range(11, 14))
    while True:
        grid, arms = _corridor(rng, SHAPES[seed % 3], length)
        if _add_rooms(rng, arms, rooms):
            break
        length += 5
    used = np.argwhere(grid != WALL)
    (top, left), (bottom, right) = used.min(axis=0) - 1, used.max(axis=0) + 2
    grid = np.rot90(grid[top:bottom, left:right], rng.among(range(4)))
    grid = grid[:: rng.among(range(-1, 2, 2))]
    return OfficeMap(tuple(row.tobytes().decode() for row in grid), name)


def _corridor(rng: StableRandom, shape: str, length: int) -> tuple[np.ndarray, list[Arm]]:
    """The first arm runs east. A second runs south from its end (an L) or its middle (a T)."""
    across = length if shape == "straight" else rng.among(range(length // 2, 7 * length // 10))
    width, other = rng.among(WIDTHS), rng.among(WIDTHS)
    grid = np.full((2 * MARGIN + width + length - across, 2 * MARGIN + across), WALL, np.uint8)
    arms = [Arm(grid, range(MARGIN, MARGIN + width), range(MARGIN, MARGIN + across))]
    if shape != "straight":
        middle = rng.among(range(across // 3, 2 * across // 3)) - other // 2
        first = MARGIN + (across - other if shape == "L" else middle)
        south = range(MARGIN + width, len(grid) - MARGIN)
        arms.append(Arm(grid.T, range(first, first + other), south))
    for view, rows, columns in arms:
        view[rows.start : rows.stop, columns.start : columns.stop] = FLOOR
    view, rows, columns = arms[rng.among(range(len(arms))) if shape == "T" else -1]
    view[rng.among(rows[2:-2]), rng.among(columns[-8:-2])] = GOAL
    return grid, arms


def _add_rooms(rng: StableRandom, arms: list[Arm], rooms: int) -> bool:
    """Returns whether all the rooms fitted."""
    places = [(arm, column) for arm in arms for column in arm.columns]
    sizes: set[tuple[int, int]] = set()
    for _ in range(rooms):
        for _ in range(TRIES):
            arm, left = places[rng.among(range(len(places)))]
            front, depth = rng.among(FRONTS), rng.among(DEPTHS)
            size = (depth, front) if arm is arms[0] else (front, depth)
            if size not in sizes and _add_room(rng, arm, range(left, left + front), depth):
                sizes.add(size)
                break
        else:
            return False
    return True


def _add_room(rng: StableRandom, arm: Arm, front: range, depth: int) -> bool:
    north = rng.among(range(2))
    wall = arm.rows.start - 1 if north else arm.rows.stop
    top = wall - depth if north else wall + 1
    if front.stop > arm.columns.stop or top < 1 or top + depth >= len(arm.grid):
        return False
    with_walls = arm.grid[top - 1 : top + depth + 1, front.start - 1 : front.stop + 1]
    if (with_walls != WALL).any():
        return False
    with_walls[1:-1, 1:-1] = FLOOR
    door = rng.among(front[1:-DOOR_WIDTH])
    arm.grid[wall, door : door + DOOR_WIDTH] = DOOR
    return True
