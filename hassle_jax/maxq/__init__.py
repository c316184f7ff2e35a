"""MAXQ (Dietterich, 2000): task graphs, their exact solution, and what a run has learned."""

from typing import Any

from hassle_jax.maxq.exact import Decomposition, solve
from hassle_jax.maxq.graphs import taxi_graph, two_rooms_graph
from hassle_jax.maxq.layout import stored_values
from hassle_jax.maxq.safety import check_abstraction
from hassle_jax.maxq.tasks import Call, Primitive, Task, TaskGraph

__all__ = [
    "Call",
    "Decomposition",
    "Primitive",
    "Task",
    "TaskGraph",
    "check_abstraction",
    "learned",
    "solve",
    "stored_values",
    "taxi_graph",
    "two_rooms_graph",
]


def __getattr__(name: str) -> Any:
    """`learned` opens runs, so it lives above this package, and is imported on first use."""
    if name != "learned":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from hassle_jax.trained.learned import learned

    return learned
