"""Reads earlier formats. They lack some settings, and in format 1 `fitted` was called `tuned`."""

from collections.abc import Collection, Mapping
from functools import cache
from typing import Any

from envs_jax.office.named import BUILT_IN
from hassle_jax.registry.configs import list_settings

FORMAT = 4
ADDED = {
    2: (
        *("agent.metric", "agent.confirm", "agent.any_reward", "env.step_reward", "env.continuing"),
        *("agent.tiles.", "agent.search.", "agent.graph.", "agent.split."),
    ),
    3: ("env.senses", "agent.regions.", "agent.graph.roam"),
}
RENAMED = "hassle", "hassle-lstm"
ADVANTAGE_LEARNERS = *RENAMED, "linear", "linear-hlo", "mlp", "mlp-hlo"


def migrated(run: Mapping[str, Any], format: int) -> Mapping[str, Any]:
    """The settings that a run lacks get the values under which it does what it did."""
    if format == FORMAT:
        return run
    renamed = format == 1 and run["agent"] in RENAMED and run["preset"] == "tuned"
    run = {**run, "preset": "fitted"} if renamed else run
    lacking = _lacking(run, format, own=run.get("code", {}))
    return {**run, "settings": run["settings"] | lacking}


def as_in_format(identity: dict[str, Any], format: int) -> dict[str, Any]:
    """What `Config.identity` was then. A later setting stays in if it has another value."""
    if format == FORMAT:
        return identity
    own = [kind for kind in ("agent", "env") if f"code.{kind}" in identity]
    lacking = _lacking(identity, format, own)
    kept = {name: x for name, x in identity.items() if name not in lacking or x != lacking[name]}
    return kept | {"preset": "tuned"} if format == 1 and identity["preset"] == "fitted" else kept


def _lacking(run: Mapping[str, Any], format: int, own: Collection[str]) -> dict[str, Any]:
    """`own` says which of "agent" and "env" are a user's, whatever their names."""
    in_office = run["env"] in BUILT_IN and "env" not in own
    lacking = {"env.view": "ray"} if in_office else {}
    if run["agent"] in ADVANTAGE_LEARNERS and "agent" not in own:
        lacking["agent.distance_code"] = "inverse"
        if in_office:
            lacking |= _without_effect(run["agent"], run["preset"], format)
    return lacking


@cache
def _without_effect(agent: str, preset: str, format: int) -> dict[str, Any]:
    """The settings in `ADDED` have no effect on a run as long as they are those of its preset."""
    later = tuple(path for n, paths in ADDED.items() if n > format for path in paths)
    return {s.path: s.value for s in list_settings(agent, preset, {}) if s.path.startswith(later)}
