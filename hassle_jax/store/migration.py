"""Reads earlier formats of `run.json` and `plan.json`.

Formats 1 to 3 lack some settings, and in format 1 `fitted` was called `tuned`. Up to format 4, one
class served all presets of HASSLE, so a run held the settings of them all.
"""

from collections.abc import Mapping
from typing import Any

from envs_jax.office.named import BUILT_IN
from hassle_jax.common.config import Config, fingerprint

FORMAT = 5
HASSLES = "hassle", "hassle-lstm"
ADVANTAGE_LEARNERS = *HASSLES, "linear", "linear-hlo", "mlp", "mlp-hlo"

# The values under which a run does what it did before these settings existed.
OFFICE = {"env.step_reward": 0.0, "env.continuing": False, "env.senses": "sonar", "env.view": "ray"}
NETWORKS = {"agent.distance_code": "inverse"}
TUNED = {"agent.regions.on": True, "agent.regions.radius": 14, "agent.graph.roam": False}

# Under "agent.": what `tuned` adds to the paper, and what only the paper's agent has.
ADDITIONS = "metric", "confirm", "any_reward", "tiles.", "search.", "graph.", "split.", "regions."
LINEAR = "initial_spread", "initial_command", "distance_code", "gains.", "command_gain"
RETIRED = (
    "the agent mixes parts of the presets paper and tuned, which this version cannot do any more"
)


def migrated(run: Mapping[str, Any], format: int) -> Mapping[str, Any]:
    """Its `program` gets the `fingerprint` that it had, and may be `retired`."""
    if format == FORMAT:
        return run
    own, settings = run.get("code", {}), dict(run["settings"])
    agent, preset = None if "agent" in own else run["agent"], run["preset"]
    lacking = dict(OFFICE) if run["env"] in BUILT_IN and "env" not in own else {}
    lacking |= NETWORKS if agent in ADVANTAGE_LEARNERS else {}
    # The trace of a built-in agent has changed since, but it is tested to go on as it did.
    program = dict(run.get("program", {})) if own else {}
    program["fingerprint"] = _fingerprint(run, lacking)
    if agent in HASSLES:
        preset = "fitted" if (format, preset) == (1, "tuned") else preset
        lacking |= TUNED if preset == "tuned" else {}
    settings |= {name: x for name, x in lacking.items() if name not in settings}
    if agent in HASSLES and _is_hybrid(agent, preset, settings):
        program["retired"] = RETIRED
    elif agent in ADVANTAGE_LEARNERS:
        gone = _gone(agent, preset, settings)
        settings = {name: x for name, x in settings.items() if not name.startswith(gone)}
    return {**run, "preset": preset, "settings": settings, "program": program}


def former_identity(run: Mapping[str, Any]) -> dict[str, Any]:
    """`Config.identity` as it was when the run was stored."""
    return {k: x for k, x in Config.model_validate(run).identity.items() if k != "metrics"}


def _fingerprint(run: Mapping[str, Any], lacking: Mapping[str, Any]) -> str:
    """Format 4 left out its two new settings where they had their former values."""
    former = [(name, lacking.get(name)) for name in ("env.view", *NETWORKS)]
    identity = dict(item for item in former_identity(run).items() if item not in former)
    return fingerprint(Config.model_validate(run), identity)


def _is_hybrid(agent: str, preset: str, settings: Mapping[str, Any]) -> bool:
    def on(name: str) -> bool:
        return settings.get(f"agent.{name}" + "on" * name.endswith("."), False)

    if preset != "tuned":
        return any(map(on, ADDITIONS))
    graph = on("graph.") if agent == "hassle" else settings["agent.graph.step_gamma"] == 0.985
    return not (graph and on("tiles.") and on("search."))


def _gone(agent: str, preset: str, settings: Mapping[str, Any]) -> tuple[str, ...]:
    """The beginnings of the paths that had no effect."""
    names = [f"{x}.cooling_steps" for x in ("high", "low") if settings.get(f"agent.{x}.heat") == 1]
    if agent in HASSLES and preset != "tuned":
        names += ADDITIONS
    elif agent in HASSLES:
        names += [*LINEAR, "tiles.on", "search.on", "graph.on"]
        names += ["initial_high"] if agent == "hassle" else ["graph.", "split."]
    return tuple(f"agent.{name}" for name in names)
