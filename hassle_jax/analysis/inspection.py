"""The exact figures of a map."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from envs_jax._config.overrides import override
from envs_jax.office import OfficeMap, OfficeSettings, exact, find_map, lay_out
from envs_jax.office.layout import cut_off_cells, look_alike_cells
from envs_jax.office.maps import Goal
from hassle_jax.common.progress import progress_bar


def inspect_map(
    map: str | Path | OfficeMap = "office",
    settings: Mapping[str, Any] | None = None,
    progress: bool = False,
    *,
    goal: Goal | None = None,
    random_walk: bool = True,
) -> dict[str, Any]:
    """Returns `goal`, `states`, `cut_off_cells`, `look_alike_cells`, `optimal_steps` and
    `random_walk_success`.

    Args:
        map: A map file, or the name of a built-in map.
        settings: Changes by dotted path. `env.slip` and `env.timeout` matter here.
        progress: Whether to show a bar on standard error, if this takes a while.
        goal: As for `train`.
        random_walk: False skips that figure, which is slow on a large map, and leaves None.
    """
    return dict(figures(find_map(map, goal), settings or {}, random_walk, progress))


def figures(
    office: OfficeMap, settings: Mapping[str, Any], random_walk: bool, progress: bool
) -> Iterator[tuple[str, Any]]:
    """Each as soon as it is known, the slowest last."""
    env, layout = override({"env": OfficeSettings()}, settings)["env"], lay_out(office)
    yield "goal", list(office.goal)
    yield "states", exact.count_states(layout)
    yield "cut_off_cells", cut_off_cells(office, layout)
    yield "look_alike_cells", look_alike_cells(layout)
    yield "optimal_steps", exact.optimal_steps(layout, env.slip)
    name = "random walk (--no-random-walk skips it)"
    track = partial(
        progress_bar, desc=name, unit=" steps", delay=2, leave=False, disable=not progress
    )
    walk = exact.random_walk_success(layout, env.slip, env.timeout, track) if random_walk else None
    yield "random_walk_success", walk
