"""Hierarchical reinforcement learning in JAX."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from envs_jax.errors import InputError
    from hassle_jax.api import inspect_map, train
    from hassle_jax.experiment import experiments
    from hassle_jax.report.curve import plot
    from hassle_jax.report.summary import summarize
    from hassle_jax.reproduction import reproduce
    from hassle_jax.run.folder import Run, load

__version__ = "0.1.0"
__all__ = [
    "InputError",
    "Run",
    "experiments",
    "inspect_map",
    "load",
    "plot",
    "reproduce",
    "summarize",
    "train",
]

# Imported on first use, so that `hassle-jax --help` does not wait for JAX.
_HOMES = {
    "InputError": "envs_jax.errors",
    "Run": "hassle_jax.run.folder",
    "experiments": "hassle_jax.experiment",
    "inspect_map": "hassle_jax.api",
    "load": "hassle_jax.run.folder",
    "plot": "hassle_jax.report.curve",
    "reproduce": "hassle_jax.reproduction",
    "summarize": "hassle_jax.report.summary",
    "train": "hassle_jax.api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
