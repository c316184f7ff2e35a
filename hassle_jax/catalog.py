"""The agents and environments that can be named."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from envs_jax.interface import Spec
from envs_jax.office import OfficeMap, paper_map
from envs_jax.settings import Settings
from hassle_jax.hassle import settings as hassle
from hassle_jax.hassle.agent import Hassle
from hassle_jax.interface import Agent


class AgentEntry(NamedTuple):
    build: Callable[[Any, Spec], Agent]
    presets: Mapping[str, Settings]


AGENTS = {"hassle": AgentEntry(Hassle.build, hassle.PRESETS)}
MAPS: dict[str, Callable[[], OfficeMap]] = {"office": paper_map}
