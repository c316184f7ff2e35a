"""The named fitters and problems. `benchmarks/fitter_search.py` chose the changes."""

from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple

from envs_jax._config.overrides import look_up
from envs_jax.paths.interface import Problem
from envs_jax.paths.maze import Maze
from envs_jax.paths.mountain_car import MountainCar
from hassle_jax.batch.loop import ExploreSettings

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
    exploring: ExploreSettings
    changes: dict[str, dict[str, Any]]  # by fitter


PROBLEMS = {
    "maze": Preset(
        Maze.generate,
        ExploreSettings(reward_unit=1),  # in which the margins were chosen
        {
            "tree-supervised": {"leaves": 32},
            "tree-bellman": {"leaves": 64, "bellman": 30},
            "tree-advantage": {"leaves": 64, "advantage": 1},
            "tree-all": {"leaves": 64, "bellman": 1, "advantage": 1},
            "mart": {"depth": 5, "rate": 0.5},
            "network": {"hidden": 64, "rate": 0.01},
            "lp-supervised": {"width": 20},
            "lp-bellman": {"width": 20},
            "lp-advantage": {"width": 160},
            "lp-pairs": {"width": 40},
        },
    ),
    "mountain-car": Preset(
        lambda seed: MountainCar(),
        ExploreSettings(rounds=12, episodes=64, trails=0, hold=50),
        {
            "tree-supervised": {"leaves": 16},
            "tree-bellman": {"leaves": 64, "bellman": 30},
            "tree-advantage": {"leaves": 16, "advantage": 1},
            "tree-all": {"leaves": 16, "bellman": 30, "advantage": 30},
            "mart": {"depth": 5, "rate": 0.1},
            "network": {"hidden": 16, "rate": 0.01},
            "lp-supervised": {"width": 10},
            "lp-bellman": {"width": 10},
            "lp-advantage": {"width": 160},
            "lp-pairs": {"width": 160},
        },
    ),
}


def named_fitter(name: str, changes: dict[str, dict[str, Any]]) -> Any:
    """Its library is imported only now."""
    home, settings = look_up("fitter", name, FITTERS)
    module, kind = home.split(".")
    make = getattr(import_module(f"hassle_jax.batch.fitters.{module}"), kind)
    return make(**settings | changes.get(name, {}))
