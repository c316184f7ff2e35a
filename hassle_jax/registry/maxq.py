"""MAXQ for the runner: which graph a run has, and what a new run can take over from an old one."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from envs_jax._config.errors import InputError
from envs_jax._config.settings import Settings
from envs_jax.finite import Finite, TaxiSettings
from envs_jax.interface import Environment
from hassle_jax.maxq.agent import Maxq
from hassle_jax.maxq.exact import require_fit, require_match
from hassle_jax.maxq.graphs import taxi_graph, two_rooms_graph
from hassle_jax.maxq.hierarchy import Hierarchy, hierarchy
from hassle_jax.maxq.layout import Layout, lay_out
from hassle_jax.maxq.settings import PRESETS, MaxqSettings
from hassle_jax.maxq.tasks import Task, TaskGraph
from hassle_jax.maxq.unrolling import Unrolled
from hassle_jax.registry.finite_worlds import FiniteWorld, TwoRoomsSettings
from hassle_jax.registry.learners import Learner
from hassle_jax.registry.own_code import digest_of_tables
from hassle_jax.registry.own_learners import Guarded
from hassle_jax.registry.worlds import Groups, World
from hassle_jax.run.loop import Loop


class MaxqLearner(Learner):
    """With no graph of a user's, it takes the world's own."""

    def __init__(self, graph: TaskGraph | None = None) -> None:
        self.graph, self.presets = graph, PRESETS
        self.name = graph.name if graph else "maxq"

    def defaults(self, preset: str, world: World) -> Settings:
        s: Any = self.presets[self.preset(preset)]
        graph = self.graph or _built_in(s.graph, world.groups.get("env"))
        tasks = [x.name.lower() for x in graph.nodes if isinstance(x, Task)]
        return s.model_copy(update={"cooling_of": {x: s.cooling_of.get(x, 0.0) for x in tasks}})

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

    def _hierarchy(self, groups: Groups) -> Hierarchy:
        return hierarchy(self.layout(groups), groups["agent"].rule == "maxq-q")


def reuse(
    old: Layout, known: Mapping[str, np.ndarray], new: Layout, fresh: Mapping[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """The state `fresh`, with all that `known` has of the same leaves and subtasks.

    A table is the same if its name, what it sees and its meaning are. The root's never are.
    """
    table, cooled = fresh["memory.table"].copy(), fresh["memory.cooled"].copy()
    changed = _redefined(old.unrolled, new.unrolled)
    theirs, kept = {x.name: x for x in old.tables if x.name.partition("/")[0] not in changed}, set()
    for ours in new.tables:
        owner, other = ours.name.partition("/")[0], theirs.get(ours.name)
        if (
            other
            and list(other.keys) == list(ours.keys)
            and owner != new.unrolled.graph.nodes[0].name
        ):
            shared = [
                np.intersect1d(x, other.keys[k], return_indices=True)[1:]
                for k, x in ours.keys.items()
            ]
            here, there = (
                x.cells[np.ix_(*(pair[i] for pair in shared))] for i, x in enumerate([ours, other])
            )
            table[:, here] = known["memory.table"][:, there]
            kept.add(owner)
    before, now = (hierarchy(x, True).names for x in (old, new))
    if not (tasks := kept & set(before) & set(now)):
        raise InputError("The two graphs have no subtask with the same name, `done` and `sees`.")
    for name in tasks:
        cooled[:, now.index(name)] = known["memory.cooled"][:, before.index(name)]
    return {**fresh, "memory.table": table, "memory.cooled": cooled}


def _redefined(old: Unrolled, new: Unrolled) -> set[str]:
    """Names that now mean something else. Over other variables, only leaves can be compared."""
    actions = {x.name: x.action for x in old.leaves}
    changed = {x.name for x in new.leaves if actions.get(x.name, x.action) != x.action}
    before = {node.name: i for i, node in enumerate(old.nodes)}
    comparable = list(old.graph.variables.items()) == list(new.graph.variables.items())
    for i, node in enumerate(new.nodes):  # from the lowest up
        pairs = (old.done, new.done), (old.pseudo_reward, new.pseudo_reward)
        known = comparable and node.name in before
        differs = known and any((a[:, before[node.name]] != b[:, i]).any() for a, b in pairs)
        if differs or changed & {call.child for call in node.task.calls}:
            changed.add(node.task.name)
    return changed


def _built_in(kind: str, env: Any) -> TaskGraph:
    if isinstance(env, TaxiSettings):
        return taxi_graph(kind, env.rules, env.fuel)
    if isinstance(env, TwoRoomsSettings):
        return two_rooms_graph(kind)
    raise InputError(
        "maxq has task graphs for taxi, taxi-fickle, taxi-fuel and two-rooms. Give one of those as "
        "the environment, or your own TaskGraph as the agent."
    )
