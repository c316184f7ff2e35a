"""Resource-constrained projects: their files, a generator, a checker, and repair."""

from envs_jax.scheduling.checker import violations
from envs_jax.scheduling.generator import random_project
from envs_jax.scheduling.project import Project
from envs_jax.scheduling.psplib import format_project, parse_project, read_project

__all__ = [
    "Project",
    "format_project",
    "parse_project",
    "random_project",
    "read_project",
    "violations",
]
