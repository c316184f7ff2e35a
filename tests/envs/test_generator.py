import zlib

import numpy as np
import pytest
from scipy import ndimage

from envs_jax.office import generate, lay_out, parse_map
from envs_jax.office.generator import MAX_ROOMS
from envs_jax.office.maps import DOOR, FLOOR, GOAL


def corridor_and_rooms(office):
    """Each as a mask of its bounding box."""
    areas, _ = ndimage.label(np.isin(office.grid, [FLOOR, GOAL]))
    parts = [areas[box] == i + 1 for i, box in enumerate(ndimage.find_objects(areas))]
    return parts.pop(areas[office.grid == GOAL].item() - 1), parts


@pytest.mark.parametrize("rooms", [None, 1, 15, MAX_ROOMS])
def test_an_office_is_a_valid_map_of_the_promised_form(rooms):
    for seed in range(6 if rooms else 60):
        office = generate(seed, rooms)
        layout = lay_out(parse_map("\n".join(office.rows)))  # which refuses floor that is cut off
        corridor, others = corridor_and_rooms(office)
        assert len(others) in ([rooms] if rooms else range(4, 9))
        assert all(room.all() for room in others)
        assert (office.grid == DOOR).sum() == 3 * len(others)
        # A straight corridor fills its box, an L leaves one corner empty, and a T two.
        assert ndimage.label(~corridor)[1] == seed % 3
        assert len(np.unique(layout.distance, axis=0)) == len(layout.distance)


def test_every_orientation_and_number_of_rooms_occurs():
    offices = [corridor_and_rooms(generate(seed)) for seed in range(1, 120, 3)]
    assert len({corridor[[0, -1]][:, [0, -1]].tobytes() for corridor, _ in offices}) == 4
    assert {len(rooms) for _, rooms in offices} == {4, 5, 6, 7, 8}


def test_a_name_keeps_its_map():
    """Users' results refer to these maps by name alone."""
    text = "\n".join(row for seed in range(9) for row in generate(seed).rows)
    assert zlib.crc32(text.encode()) == 2931134090
