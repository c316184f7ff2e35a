"""The agents and environments that can be named."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from envs_jax.interface import Spec
from envs_jax.office import OfficeMap, generate, paper_map
from envs_jax.settings import Settings
from hassle_jax.flat import presets as flat
from hassle_jax.flat.agent import Flat
from hassle_jax.hassle import settings as hassle
from hassle_jax.hassle.agent import Hassle
from hassle_jax.interface import Agent


class AgentEntry(NamedTuple):
    build: Callable[[Any, Spec], Agent]
    presets: Mapping[str, Settings]


AGENTS = {
    "hassle": AgentEntry(Hassle.build, hassle.PRESETS),
    "hassle-lstm": AgentEntry(Hassle.build, hassle.LSTM_PRESETS),
    **{name: AgentEntry(Flat.build, presets) for name, presets in flat.PRESETS.items()},
}
MAPS = {name: partial(paper_map, name) for name in ("office", "office-aliased")}


def named_map(name: str) -> OfficeMap | None:
    """A built-in map, `generated-SEED` or `generated-SEED-ROOMS`."""
    if match := re.fullmatch(r"generated-(\d{1,18})(?:-(\d{1,18}))?", name):
        return generate(int(match[1]), None if match[2] is None else int(match[2]))
    return MAPS[name]() if name in MAPS else None
