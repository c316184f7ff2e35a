"""Maps by name."""

import re
from pathlib import Path

from envs_jax.office.generator import generate
from envs_jax.office.maps import Goal, OfficeMap, paper_map, read_map

BUILT_IN = "office", "office-aliased"


def find_map(
    map: str | Path | OfficeMap, goal: Goal | None = None, home: Path = Path()
) -> OfficeMap:
    """Finds a map: a file relative to `home`, a built-in name, or `generated-SEED[-ROOMS]`."""
    if not isinstance(map, OfficeMap):
        path = home / Path(map).expanduser()
        if not isinstance(map, str) or path.is_file() or (found := _named(map)) is None:
            return read_map(path, goal)
        map = found
    return map if goal is None else map.with_goal(goal)


def _named(name: str) -> OfficeMap | None:
    if match := re.fullmatch(r"generated-(\d{1,18})(?:-(\d{1,18}))?", name):
        return generate(int(match[1]), None if match[2] is None else int(match[2]))
    return paper_map(name) if name in BUILT_IN else None
