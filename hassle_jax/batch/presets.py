"""The named fitters and problems. `benchmarks/fitter_search.py` chose each problem's changes."""

from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple

from envs_jax.overrides import look_up
from envs_jax.paths.interface import Problem
from envs_jax.paths.maze import Maze
from envs_jax.paths.mountain_car import MountainCar
from hassle_jax.batch.loop import Exploring

FITTERS: dict[str, tuple[str, dict[str, Any]]] = {
    "tree-supervised": ("tree.Tree", {}),
    "tree-bellman": ("tree.Tree", {"bellman": 10}),
    "tree-advantage": ("tree.Tree", {"advantage": 10}),
    "tree-all": ("tree.Tree", {"bellman": 10, "advantage": 10}),
    "mart": ("mart.Mart", {}),
    "network": ("network.Network", {}),
    "lp-supervised": ("kernel.KernelProgram", {"form": "supervised"}),
    "lp-bellman": ("kernel.KernelProgram", {"form": "bellman"}),
    "lp-advantage": ("kernel.KernelProgram", {"form": "advantage"}),
    "lp-pairs": ("kernel.KernelProgram", {"form": "pairs"}),
}


class Preset(NamedTuple):
    make: Callable[[int], Problem]  # from a seed
    exploring: Exploring
    changes: dict[str, dict[str, Any]]  # by fitter


PROBLEMS = {
    "maze": Preset(Maze.generate, Exploring(), {}),
    "mountain-car": Preset(
        lambda seed: MountainCar(), Exploring(rounds=12, episodes=64, trails=0, hold=50), {}
    ),
}


def named_fitter(name: str, changes: dict[str, dict[str, Any]]) -> Any:
    """Its library is imported only now."""
    home, settings = look_up("fitter", name, FITTERS)
    module, kind = home.split(".")
    make = getattr(import_module(f"hassle_jax.batch.fitters.{module}"), kind)
    return make(**settings | changes.get(name, {}))
