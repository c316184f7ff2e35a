"""The office gridworld. Its exact solution is in `envs_jax.office.exact`."""

from envs_jax.office.env import Office, OfficeSettings
from envs_jax.office.generator import generate
from envs_jax.office.layout import Layout, lay_out
from envs_jax.office.making import make
from envs_jax.office.maps import OfficeMap, paper_map, parse_map, read_map
from envs_jax.office.named import find_map

__all__ = [
    "Layout",
    "Office",
    "OfficeMap",
    "OfficeSettings",
    "find_map",
    "generate",
    "lay_out",
    "make",
    "paper_map",
    "parse_map",
    "read_map",
]
