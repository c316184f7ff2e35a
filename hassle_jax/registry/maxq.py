"""MAXQ for the runner: which task graph a run has."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, cast

from envs_jax._config.errors import InputError
from envs_jax._config.settings import Settings
from envs_jax.finite import Finite, TaxiSettings
from envs_jax.interface import Environment
from hassle_jax.maxq.agent import Maxq
from hassle_jax.maxq.exact import require_fit, require_match
from hassle_jax.maxq.graphs import taxi_graph, two_rooms_graph
from hassle_jax.maxq.hierarchy import Hierarchy, hierarchy
from hassle_jax.maxq.layout import Layout, lay_out
from hassle_jax.maxq.reuse import reuse
from hassle_jax.maxq.settings import PRESETS, MaxqSettings
from hassle_jax.maxq.tasks import Task, TaskGraph
from hassle_jax.registry.finite_worlds import FiniteWorld, TwoRoomsSettings
from hassle_jax.registry.learners import Learner, Source
from hassle_jax.registry.own_code import digest_of_tables
from hassle_jax.registry.own_learners import Guarded
from hassle_jax.registry.worlds import Groups, World
from hassle_jax.run.loop import Loop, State


class MaxqLearner(Learner):
    """With no graph of a user's, it takes the world's own."""

    inherits_by_name = True

    def __init__(self, graph: TaskGraph | None = None) -> None:
        self.graph, self.presets = graph, PRESETS
        self.name = graph.name if graph else "maxq"

    def defaults(self, preset: str, world: World) -> dict[str, Settings]:
        s: Any = self.presets[self.preset(preset)]
        graph = self.graph or _built_in(s.graph, world.groups.get("env"))
        tasks = [x.name.lower() for x in graph.nodes if isinstance(x, Task)]
        cooling = {x: s.cooling_of.get(x, 0.0) for x in tasks}
        return {"agent": s.model_copy(update={"cooling_of": cooling})}

    def layout(self, groups: Groups) -> Layout:
        s: MaxqSettings = groups["agent"]
        if self.graph and s.graph != "standard":
            raise InputError(
                "agent.graph picks among the built-in graphs. With your own, leave it out."
            )
        layout = lay_out(self.graph or _built_in(s.graph, groups.get("env")), s.abstraction)
        if s.model.on and layout.resource:
            raise InputError("agent.model.on does not go with a resource. Change one of the two.")
        return layout

    def unused(self, groups: Groups) -> dict[str, str]:
        called = {name.lower() for name in self._hierarchy(groups).names}
        absent = groups["agent"].cooling_of.keys() - called
        return {f"agent.cooling_of.{x}": "the task graph never calls that task" for x in absent}

    def check(self, groups: Groups, world: World) -> None:
        if self.graph and isinstance(world, FiniteWorld):
            require_fit(self.layout(groups).unrolled, world.mdp(groups))

    def join(self, groups: Groups, env: Environment) -> Loop:
        g, spec = self.layout(groups).unrolled, env.spec
        require_match(g, dict(env.visible) if isinstance(env, Finite) else None, spec.actions)
        if not spec.discrete or spec.place_size != len(g.graph.variables):
            raise InputError(
                f"The task graph has {len(g.graph.variables)} variables, so the observation should "
                f"be as many whole numbers. It is {spec.place_size}"
                f"{' real ones' * (not spec.discrete)}."
            )
        return Loop(
            Guarded(env) if self.graph else env, Maxq(groups["agent"], self._hierarchy(groups))
        )

    def code(self, groups: Groups, env: Callable[[], Environment]) -> str | None:
        return digest_of_tables(self._hierarchy(groups)) if self.graph else None

    def require_code(self, groups: Groups, stored: str) -> None:
        with suppress(InputError):
            if self.graph and digest_of_tables(self._hierarchy(groups)) == stored:
                return
        raise InputError(
            "This run had another task graph. Give that, and any new one as --new-agent."
        )

    def inherited_settings(
        self, settings: Mapping[str, Any], source: Learner, keep: str
    ) -> dict[str, Any]:
        if source is self or not isinstance(source, MaxqLearner):
            return super().inherited_settings(settings, source, keep)
        return {path: x for path, x in settings.items() if path != "agent.graph"}

    def inherit(self, groups: Groups, loop: Loop, fresh: State, source: Source) -> State:
        before = cast(MaxqLearner, source.learner).layout(source.groups)
        params = reuse(before, source.state().params, self.layout(groups), fresh.params)
        return fresh._replace(params=params)

    def _hierarchy(self, groups: Groups) -> Hierarchy:
        return hierarchy(self.layout(groups), groups["agent"].rule == "maxq-q")


def _built_in(kind: str, env: Any) -> TaskGraph:
    if isinstance(env, TaxiSettings):
        return taxi_graph(kind, env.rules, env.fuel)
    if isinstance(env, TwoRoomsSettings):
        return two_rooms_graph(kind)
    raise InputError(
        "maxq has task graphs for taxi, taxi-fickle, taxi-fuel and two-rooms. Give one of those as "
        "the environment, or your own TaskGraph as the agent."
    )
