"""HASSLE's presets as one learner, in which a user may replace parts."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import jax

from envs_jax._config.errors import InputError
from envs_jax._config.overrides import look_up
from envs_jax._config.settings import Settings
from envs_jax.interface import Environment
from envs_jax.own.fields import Template
from hassle_jax.hassle.presets import LSTM_PRESETS, PRESETS
from hassle_jax.hassle_tuned.settings import TUNED, TUNED_LSTM, TunedSettings
from hassle_jax.registry import own_code
from hassle_jax.registry.learners import Learner, Source
from hassle_jax.registry.own_learners import Digests, Guarded
from hassle_jax.registry.own_parts import PARTS, Checked
from hassle_jax.registry.worlds import Groups, World
from hassle_jax.run.loop import Loop, State
from hassle_jax.run.programs import for_each_seed

ROAM = "agent.graph.roam"


class HassleLearner(Learner):
    def __init__(self, name: str, presets: Mapping[str, Settings]) -> None:
        super().__init__(name, lambda s, spec: s.build(spec), presets)

    def defaults(self, preset: str, world: World) -> dict[str, Settings]:
        s = super().defaults(preset, world)["agent"]
        return {"agent": s.coarse() if isinstance(s, TunedSettings) and world.drifts else s}

    def inherited_settings(
        self, settings: Mapping[str, Any], source: Learner, keep: str
    ) -> dict[str, Any]:
        # Or else it would not use the ways that it knows until it has found the goal.
        roam = {ROAM: True} if keep == "subpolicies" and ROAM in settings else {}
        return super().inherited_settings(settings, source, keep) | roam

    def inherit(self, groups: Groups, loop: Loop, fresh: State, source: Source) -> State:
        def inherit(loop: Loop, new: State, old: State) -> State:
            agent: Any = loop.agent
            known = old.params, agent.store(old.current.carry)
            return new.with_agent(*agent.inherit((new.params, new.current.carry), known))

        return for_each_seed(inherit, loop, fresh, source.state(loop))


HASSLES = {
    "hassle": HassleLearner("hassle", PRESETS | {"tuned": TUNED}),
    "hassle-lstm": HassleLearner("hassle-lstm", LSTM_PRESETS | {"tuned": TUNED_LSTM}),
}


def with_parts(
    agent: str = "hassle",
    *,
    abstraction: Any = None,
    high_level: Any = None,
    subpolicies: Any = None,
    exploration: Any = None,
    name: str | None = None,
) -> Learner:
    """HASSLE with some parts of your own. The result goes wherever an `agent` does.

    Args:
        agent: "hassle" or "hassle-lstm". The preset is chosen as usual, when it is trained.
        abstraction, high_level, subpolicies, exploration: Your object, or its class. The fields
            of a dataclass become settings, such as `exploration.epsilon`.
        name: For labels and folders. By default the agent's, with those of your classes.
    """
    given = dict(zip(PARTS, (abstraction, high_level, subpolicies, exploration), strict=True))
    parts = {kind: own_code.instance_of(x) for kind, x in given.items() if x is not None}
    if not parts:
        raise InputError(f"Give at least one part: {', '.join(PARTS)}.")
    name = name or "+".join([agent, *(type(part).__name__ for part in parts.values())])
    return WithParts(name, look_up("agent", agent, HASSLES).presets, parts)


class WithParts(HassleLearner):
    def __init__(self, name: str, presets: Mapping[str, Settings], parts: dict[str, Any]) -> None:
        super().__init__(name, presets)
        for kind, part in parts.items():
            PARTS[kind].require(part)
        self._templates = {kind: Template(part) for kind, part in parts.items()}
        self._digests = Digests(name, *parts.values())

    def defaults(self, preset: str, world: World) -> dict[str, Settings]:
        own = {kind: template.settings for kind, template in self._templates.items()}
        return super().defaults(preset, world) | own

    def reads_features(self, groups: Groups) -> bool:
        observing = self._templates.keys() & {"abstraction", "subpolicies"}
        return bool(observing) or super().reads_features(groups)

    def unused(self, groups: Groups) -> dict[str, str]:
        return {
            f"agent.{path}": f"{type(template.original).__name__} replaces the part that reads it"
            for kind, template in self._templates.items()
            for path in PARTS[kind].replaces
        }

    def join(self, groups: Groups, env: Environment) -> Loop:
        own = {
            kind: partial(PARTS[kind].build, template, groups[kind], groups["agent"])
            for kind, template in self._templates.items()
        }
        return Loop(Guarded(env), Checked(groups["agent"].build(env.spec, own)))

    def code(self, groups: Groups, env: Callable[[], Environment]) -> str:
        shapes = jax.tree.structure([groups[name] for name in ("agent", *self._templates)])
        return self._digests.of(shapes, env(), partial(self.join, groups))
