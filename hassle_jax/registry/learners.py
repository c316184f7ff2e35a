"""A learner is an agent before its settings and its environment are chosen."""

from collections.abc import Callable, Mapping
from typing import Any, Protocol

from envs_jax._config.errors import InputError
from envs_jax._config.overrides import look_up
from envs_jax._config.settings import Settings
from envs_jax.interface import Environment, Spec
from hassle_jax.common.agent import Agent
from hassle_jax.hassle_tuned.settings import TunedSettings
from hassle_jax.learning.tabular import Tabular
from hassle_jax.registry.worlds import Groups, World
from hassle_jax.run.loop import Loop, State


class Source(Protocol):
    """The run that a transfer starts from. Its states have seeds along the first axis."""

    @property
    def learner(self) -> "Learner": ...

    @property
    def groups(self) -> Groups: ...

    def state(self, loop: Loop | None = None) -> State:
        """Refuses it unless it fits the loop, by default its own."""


class Learner:
    # Whether `inherit` still holds in a world whose observations have other scales.
    inherits_by_name = False

    def __init__(
        self, name: str, build: Callable[[Any, Spec], Agent], presets: Mapping[str, Settings]
    ) -> None:
        self.name, self._build, self.presets = name, build, presets

    def preset(self, name: str) -> str:
        """The preset that it takes when that one is asked for."""
        look_up("preset", name, self.presets)
        return name

    def defaults(self, preset: str, world: World) -> dict[str, Settings]:
        """Its groups of settings. The preset gets a gain for each of the world's feature groups."""
        s = self.presets[self.preset(preset)]
        if isinstance(gains := getattr(s, "gains", None), dict):
            s = s.model_copy(update={"gains": {name: gains.get(name, 1.0) for name in world.gains}})
        return {"agent": s}

    def unused(self, groups: Groups) -> dict[str, str]:
        """Paths without effect that their own group cannot know of, each with the reason."""
        return {}

    def reads_features(self, groups: Groups) -> bool:
        """Or else only an observation's place and tiles."""
        return not isinstance(groups["agent"], TunedSettings | Tabular)

    def check(self, groups: Groups, world: World) -> None:
        """Refuses a world that it cannot learn in."""

    def join(self, groups: Groups, env: Environment) -> Loop:
        return Loop(env, self._build(groups["agent"], env.spec))

    def code(self, groups: Groups, env: Callable[[], Environment]) -> str | None:
        """A hash of the code behind it, unless that is this package's."""
        return None

    def require_code(self, groups: Groups, stored: str) -> None:
        """Refuses a run whose state would mean something else under this code."""

    def inherited_settings(
        self, settings: Mapping[str, Any], source: "Learner", keep: str
    ) -> dict[str, Any]:
        """Those with which it starts from a run of `source` that had these."""
        if source is not self:
            raise InputError(
                "Only a run of MAXQ can go on as another agent, and only as a task graph."
            )
        return dict(settings)

    def inherit(self, groups: Groups, loop: Loop, fresh: State, source: Source) -> State:
        """The states `fresh`, with the subpolicies of `source`."""
        raise InputError(f"{self.name} has no subpolicies. Give --keep all.")
