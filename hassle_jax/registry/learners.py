"""A learner is an agent before its settings and its environment are chosen."""

from collections.abc import Callable, Mapping
from typing import Any

from envs_jax._config.overrides import look_up
from envs_jax._config.settings import Settings
from envs_jax.interface import Environment, Spec
from hassle_jax.common.agent import Agent
from hassle_jax.hassle.settings import HassleSettings, coarse
from hassle_jax.registry.worlds import Groups, World
from hassle_jax.run.loop import Loop


class Learner:
    def __init__(
        self, name: str, build: Callable[[Any, Spec], Agent], presets: Mapping[str, Settings]
    ) -> None:
        self.name, self._build, self.presets = name, build, presets

    def preset(self, name: str) -> str:
        """The preset that it takes when that one is asked for."""
        look_up("preset", name, self.presets)
        return name

    def defaults(self, preset: str, world: World) -> Settings:
        """The preset, with a gain for each of the world's feature groups."""
        s = self.presets[self.preset(preset)]
        if isinstance(gains := getattr(s, "gains", None), dict):
            s = s.model_copy(update={"gains": {name: gains.get(name, 1.0) for name in world.gains}})
        if isinstance(s, HassleSettings) and s.metric and world.drifts:
            return coarse(s)
        return s

    def check(self, groups: Groups, world: World) -> None:
        """Refuses a world that it cannot learn in."""

    def join(self, groups: Groups, env: Environment) -> Loop:
        return Loop(env, self._build(groups["agent"], env.spec))

    def code(self, groups: Groups, env: Callable[[], Environment]) -> str | None:
        """A hash of the code behind it, unless that is this package's."""
        return None
