"""Picks the agent's three parts from its settings."""

from dataclasses import replace

from envs_jax._config.errors import InputError
from envs_jax.interface import Spec
from hassle_jax.hassle.settings import HassleLstmSettings, HassleSettings
from hassle_jax.hassle.subpolicies import LinearSubpolicies, Subpolicies
from hassle_jax.hassle_tuned.graph import Graph
from hassle_jax.hassle_tuned.splitting import SplitSettings
from hassle_jax.hassle_tuned.tiles import Tiled
from hassle_jax.learning.high_level import AllSubgoals, HighLevel
from hassle_jax.learning.high_values import Recurrent, Table
from hassle_jax.learning.inputs import Inputs
from hassle_jax.learning.perception import MAX_HLOS, Additions, Perception

PLACES_PER_HLO = 128  # an office needs one for about 200
PLACES_PER_REGION = 16  # they take about 25 each
FEWEST_HLOS = 64


def fit(s: HassleSettings, spec: Spec) -> HassleSettings:
    """Checks that the parts go together, and sizes the room for HLOs to the world."""
    if s.graph.on and isinstance(s, HassleLstmSettings):
        raise InputError("agent.graph.on takes the place of the LSTM. Use the agent hassle for it.")
    needs = [
        (s.graph.on and not s.search.on, "agent.graph.on needs agent.search.on."),
        (s.split.on and not s.graph.on, "agent.split.on needs agent.graph.on."),
        (s.graph.levels > 2 and not s.graph.on, "agent.graph.levels above 2 needs agent.graph.on."),
    ]
    for unmet, message in needs:
        if unmet:
            raise InputError(f"{message} Change one of the two.")
    labels = s.labels(spec)
    grown = s.regions.on and spec.discrete and s.abstraction == "auto" and not labels
    needed = spec.places // (PLACES_PER_REGION if grown else PLACES_PER_HLO)
    room = labels + 1 if labels else min(max(2 ** needed.bit_length(), FEWEST_HLOS) + 1, MAX_HLOS)
    if labels or grown:  # only ARAVQ's HLOs are measured and split
        s = s.model_copy(update={"metric": False, "split": SplitSettings()})
    regions = s.regions.model_copy(update={"on": grown})
    return s.model_copy(update={"hlos": s.hlos or room, "regions": regions})


def perception(s: HassleSettings, spec: Spec) -> Perception:
    place = s.search.on or s.metric or s.regions.on
    additions = Additions(place, s.metric, s.split.on, s.confirm, spec.places * s.regions.on)
    radius = s.regions.radius if s.regions.on else None
    return replace(Perception.build(s, spec, additions), region_radius=radius)


def high(s: HassleSettings, spec: Spec) -> HighLevel:
    if s.graph.on:
        return Graph(s.high, s.graph, s.split if s.split.on else None, s.hlos, spec.place_size)
    if isinstance(s, HassleLstmSettings):
        return AllSubgoals(s.high, Recurrent(s.initial_high, s.lstm, s.hlos), s.hlos)
    return AllSubgoals(s.high, Table(s.initial_high, s.hlos), s.hlos)


def low(s: HassleSettings, spec: Spec) -> Subpolicies:
    if s.tiles.on:
        return Tiled.build(s.low, s.tiles, spec)
    inputs, shape = (
        Inputs.build(s.gains, s.distance_code, spec),
        (s.subpolicies, s.hlos, spec.actions),
    )
    return LinearSubpolicies(
        s.low, inputs, s.command_gain, s.initial_spread, s.initial_command, shape
    )
