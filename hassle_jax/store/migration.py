"""Reads format 1 as format 2.

Format 1 lacks the settings in `ADDED`, and HASSLE's preset `fitted` was called `tuned` in it.
"""

from collections.abc import Mapping
from functools import cache
from typing import Any

from hassle_jax.run.config import list_settings

ADDED = (
    *("agent.metric", "agent.confirm", "agent.any_reward", "env.step_reward", "env.continuing"),
    *("agent.tiles.", "agent.search.", "agent.graph.", "agent.split."),
)
RENAMED = "hassle", "hassle-lstm"


def from_format_1(run: Mapping[str, Any]) -> dict[str, Any]:
    renamed = run["agent"] in RENAMED and run["preset"] == "tuned"
    settings = run["settings"] | _switched_off(run["agent"])
    return {**run, "preset": "fitted" if renamed else run["preset"], "settings": settings}


def as_in_format_1(identity: Mapping[str, Any]) -> dict[str, Any]:
    """The `Config.identity` that marked a run's checkpoints then. A changed addition stays in."""
    off = _switched_off(identity["agent"])
    kept = {name: x for name, x in identity.items() if name not in off or x != off[name]}
    return kept | {"preset": "tuned"} if identity["preset"] == "fitted" else kept


@cache
def _switched_off(agent: str) -> dict[str, Any]:
    settings = list_settings(agent, "paper", {})
    return {s.path: s.value for s in settings if s.path.startswith(ADDED)}
