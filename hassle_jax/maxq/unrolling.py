"""A task graph as arrays over the states. Each choice of a task's parameters becomes one node."""

from collections.abc import Mapping
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter
from itertools import product
from numbers import Integral
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from envs_jax._config.errors import InputError
from envs_jax._config.overrides import look_up
from envs_jax.finite.variables import columns, count, describe
from envs_jax.own.calling import explained
from hassle_jax.maxq.tasks import Call, Function, Primitive, Task, TaskGraph

ABSENT = -1  # in place of a child that cannot run
MISSED = -100.0  # the default pseudo-reward for ending outside a goal
MAX_ENTRIES = 50_000_000  # states times nodes times children


class Node(NamedTuple):
    task: Task
    arguments: Mapping[str, int]

    @property
    def name(self) -> str:
        values = ", ".join(f"{k}={x}" for k, x in self.arguments.items())
        return self.task.name + f"({values})" * bool(values)


class Unrolled:
    """Leaves are numbered first, then the nodes from the lowest up. The root is last."""

    def __init__(self, graph: TaskGraph) -> None:
        if not isinstance(graph, TaskGraph):
            raise InputError(f"This needs a TaskGraph, but was given {type(graph).__name__}.")
        self.graph, self.states = graph, count(graph.variables)
        self.by_name = _by_name(graph)
        self.heights = _heights(graph, self.by_name)
        parts = sorted((self.by_name[name] for name in self.heights), key=self._order)
        self.leaves = [x for x in parts if isinstance(x, Primitive)]
        tasks = [x for x in parts if isinstance(x, Task)]
        self.slots = max(len(task.calls) for task in tasks)
        size = self.states * self.slots * sum(count(x.parameters or {"": 1}) for x in tasks)
        if size > MAX_ENTRIES:
            raise InputError(
                f"States times tasks times children make {size:,}. The limit is {MAX_ENTRIES:,}."
            )
        self.nodes = [
            Node(task, dict(zip(task.parameters, values, strict=True)))
            for task in tasks
            for values in product(*map(range, task.parameters.values()))
        ]
        self.names = [x.name for x in self.leaves] + [x.name for x in self.nodes]
        self.s = SimpleNamespace(**columns(graph.variables))
        for name, function in graph.features.items():
            setattr(self.s, name, self._apply(function, f"The feature {name}", "biu").astype(int))
        # Each is [states, nodes], and `child` and `used` are [states, nodes, slots].
        self.done, self.goal, self.pseudo_reward = (
            np.stack(x, axis=1) for x in zip(*map(self._ending, self.nodes), strict=True)
        )
        self.child = np.full((self.states, len(self.nodes), self.slots), ABSENT, np.int32)
        self.used = np.zeros(self.child.shape, bool)
        self._link()

    def _order(self, part: Task | Primitive) -> tuple[int, int]:
        return self.heights[part.name], list(self.by_name).index(part.name)

    def _apply(self, function: Function, what: str, kinds: str, **arguments: int) -> np.ndarray:
        with explained(what):
            values = np.broadcast_to(function(self.s, **arguments), self.states)
        if values.dtype.kind not in kinds or not np.isfinite(values).all():
            wanted = {"b": "booleans", "biu": "whole numbers"}.get(kinds, "finite numbers")
            raise InputError(f"{what} should give {wanted}, but gives {values.dtype}.")
        return values

    def _ending(self, node: Node) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        def given(name: str, kinds: str, otherwise: Any) -> np.ndarray:
            function = getattr(node.task, name) or (lambda *_, **__: otherwise)
            return self._apply(function, f"{node.task.name}.{name}", kinds, **node.arguments)

        done = given("done", "b", False)
        if node.task.done and not done.any():
            raise InputError(f"{node.name} is done in no state. Compare each variable by itself.")
        goal = given("goal", "b", done if node.task.done else True)
        return done, goal, given("pseudo_reward", "biuf", np.where(goal, 0, MISSED)).astype(float)

    def _link(self) -> None:
        """Fills `child` and `used` from the root down. A task is used only where a parent runs."""
        possible = self._apply(self.graph.possible or (lambda _: True), "possible", "b")
        self.possible = possible
        within = {self.nodes[-1].task.name: possible}
        for i, node in reversed(list(enumerate(self.nodes))):
            running = within[node.task.name] & ~self.done[:, i]
            for slot, call in enumerate(node.task.calls):
                self.child[:, i, slot] = np.where(
                    self.done[:, i], ABSENT, self._callee(node, call, running)
                )
                within[call.child] = within.get(call.child, False) | running
            self.used[:, i] = running[:, None] & (self.child[:, i] != ABSENT)
            if (stuck := running & ~self.used[:, i].any(axis=1)).any():
                raise InputError(
                    f"No child of {node.name} can run where {self._where(stuck)}, yet it is not "
                    "done. Add a child, change a `done`, or exclude the state by `possible`."
                )

        self.child[~possible, -1] = ABSENT  # so that training stops if one does occur

    def _where(self, states: np.ndarray) -> str:
        return describe(self.graph.variables, int(states.argmax()))

    def _callee(self, node: Node, call: Call, running: np.ndarray) -> np.ndarray:
        child, what = self.by_name[call.child], f"{node.task.name}'s call of {call.child}"
        sizes = child.parameters if isinstance(child, Task) else {}
        if set(call.bind) != set(sizes):
            raise InputError(f"{what} should bind {list(sizes)}, but binds {list(call.bind)}.")
        if isinstance(child, Primitive):
            return np.full(self.states, self.leaves.index(child))
        index, lawful = np.zeros(self.states, int), np.ones(self.states, bool)
        for name, size in sizes.items():
            given = call.bind[name]
            function = given if callable(given) else lambda *_, x=given, **__: x
            value = self._apply(function, f"{name} in {what}", "biu", **node.arguments)
            index, lawful = index * size + value, lawful & (value >= 0) & (value < size)
            if (wrong := running & ~lawful).any():
                raise InputError(
                    f"{what} gives {name}={value[wrong.argmax()]} where {self._where(wrong)}. "
                    f"It should be 0 to {size - 1}."
                )
        index = index * lawful + [x.task for x in self.nodes].index(child)
        runs = lawful & ~self.done[np.arange(self.states), index]
        return np.where(runs, len(self.leaves) + index, ABSENT)


unroll = lru_cache(16)(Unrolled)


def _by_name(graph: TaskGraph) -> dict[str, Task | Primitive]:
    if not graph.nodes or not all(isinstance(x, Task | Primitive) for x in graph.nodes):
        raise InputError("A task graph's nodes should be a list of Task and Primitive objects.")
    root, names = graph.nodes[0], [x.name.lower() for x in graph.nodes]
    if not isinstance(root, Task) or root.parameters or root.done:
        raise InputError("The first node is the root: a Task with no parameters and no `done`.")
    for part in graph.nodes:
        if names.count(part.name.lower()) > 1 or not part.name.isidentifier():
            raise InputError(f"{part.name!r} should be one word, and the name of one node only.")
        if isinstance(part, Task) and not (
            part.calls and all(isinstance(x, Call) for x in part.calls)
        ):
            raise InputError(f"{part.name} needs children, each of them a name or a Call.")
        if isinstance(part, Primitive) and not (
            isinstance(part.action, Integral) and part.action >= 0
        ):
            raise InputError(f"The action of {part.name} should be a whole number from 0.")
    tasks = [x for x in graph.nodes if isinstance(x, Task)]
    tables = (
        graph.features,
        *(x.parameters for x in tasks),
        *(c.bind for x in tasks for c in x.calls),
    )
    if not all(isinstance(x, Mapping) for x in tables):
        raise InputError(
            'Give features, parameters and their binding as dicts, as in {"target": 4}.'
        )
    if both := set(graph.features) & set(graph.variables):
        raise InputError(f"{both.pop()} is both a variable and a feature. Rename one.")
    return {part.name: part for part in graph.nodes}


def _heights(graph: TaskGraph, by_name: Mapping[str, Task | Primitive]) -> dict[str, int]:
    """The height of each node that the root can reach. A leaf has height 0."""
    below: dict[str, list[str]] = {}
    pending = [graph.nodes[0].name]
    for name in pending:
        if name not in below:
            part = look_up("node", name, by_name)
            below[name] = [call.child for call in part.calls] if isinstance(part, Task) else []
            pending += below[name]
    heights: dict[str, int] = {}
    try:
        for name in TopologicalSorter(below).static_order():
            heights[name] = 1 + max((heights[child] for child in below[name]), default=-1)
    except CycleError as error:
        cycle = " calls ".join(reversed(error.args[1]))
        raise InputError(
            f"The task graph has a cycle: {cycle}. No task may lead to itself."
        ) from None
    return heights
