"""An office in one call."""

from pathlib import Path
from typing import Any

from envs_jax.office.env import Office, settings_for
from envs_jax.office.layout import lay_out
from envs_jax.office.maps import Goal, OfficeMap
from envs_jax.office.named import find_map


def make(
    map: str | Path | OfficeMap = "office", goal: Goal | None = None, **settings: Any
) -> Office:
    """The environment on a map, by its name or its file, with settings such as `slip=0.1`."""
    office = find_map(map, goal)
    return Office.build(lay_out(office), settings_for(office, settings))
