"""The `.map` files of the MovingAI benchmarks (Sturtevant, 2012)."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from envs_jax._config.errors import InputError

# Ground and swamp can be walked on. Trees, water and what is out of bounds cannot.
CELLS = str.maketrans(".GgSs@OoTtWw", ".....#######")
STRAY = "[^.GgSs@OoTtWw]"
LEGEND = "A MovingAI map holds only '.', 'G' and 'S' (floor) and '@', 'O', 'T' and 'W' (wall)"
HEADER_LINES = 20


class Header(NamedTuple):
    height: int
    width: int
    lines: int  # before the first row


def read_header(lines: Sequence[str], name: str) -> Header | None:
    """None if this is not a MovingAI file. `type` is ignored, as no move here is diagonal."""
    sizes, begun = {}, False
    for number, line in enumerate(lines[:HEADER_LINES], 1):
        key, *rest = line.lower().split() or [""]
        begun |= key in ("type", "height", "width")
        if (
            key in ("height", "width")
            and len(rest) == 1
            and re.fullmatch(r"0*[1-9]\d{0,8}", rest[0])
        ):
            sizes[key] = int(rest[0])
        elif key == "map" and not rest and len(sizes) == 2:
            blank = next((i for i, row in enumerate(lines[number:]) if row), 0)
            return Header(sizes["height"], sizes["width"], number + blank)
        elif begun and key not in ("type", ""):
            raise InputError(
                f"{name}, line {number}, column 1: a MovingAI header is the four lines "
                "'type octile', 'height H', 'width W' and 'map', with whole numbers from 1."
            )
    return None
