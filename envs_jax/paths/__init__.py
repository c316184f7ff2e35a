"""Deterministic problems whose solution is a path, for batch value fitting."""

from envs_jax.paths.interface import Options, Problem
from envs_jax.paths.maze import Maze
from envs_jax.paths.mountain_car import MountainCar

__all__ = ["Maze", "MountainCar", "Options", "Problem"]
