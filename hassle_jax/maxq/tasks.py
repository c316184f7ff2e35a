"""The classes with which users define a task graph.

Each function in a graph gets `s`, which holds each variable and feature as a NumPy array over all
states, and then its task's parameters by name. Use `&`, `|` and `~`, not `and`, `or` and `not`.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

Function = Callable[..., Any]
Names = str | Sequence[str]  # variables and features, as a list or a space-separated string


@dataclass(frozen=True, eq=False)
class Primitive:
    """A leaf of the graph: one action of the environment.

    Args:
        action: The action's number.
        sees: The variables and features that its reward depends on (leaf irrelevance). By default,
            all variables.
    """

    name: str
    action: int
    sees: Names | None = None


@dataclass(frozen=True, eq=False)
class Call:
    """A task's call of a child. Use it in place of a name to pass parameters or to abstract.

    Args:
        child: The name of a task or a primitive.
        bind: The values of the child's parameters. Each is a number, or a function that is
            evaluated in the state where the call begins.
        sees: The variables and features that the call's completion value depends on
            (result-distribution irrelevance). By default, those that the parent sees.
        final: Whether the parent always ends when this child does. If so, no completion value is
            stored (termination).
    """

    child: str
    bind: Mapping[str, int | Function] = field(default_factory=dict)
    _: KW_ONLY
    sees: Names | None = None
    final: bool = False


@dataclass(frozen=True, eq=False)
class Task:
    """A subtask. It can start wherever it is not done, and runs until it is or the episode ends.

    Args:
        children: A list of names or `Call`s, or a string of names separated by spaces. Ties go to
            the first.
        done: A function that is true in the states where the task terminates. The root has none.
        goal: A function that is true where the task should aim to end. By default, `done`.
        pseudo_reward: A function for the reward that the task gets when it ends, and that its
            parents do not see. By default, 0 in a goal and -100 elsewhere.
        parameters: Maps each parameter's name to its number of values.
        sees: The variables that matter within it (Max-node irrelevance). By default, all.
    """

    name: str
    children: str | Sequence[str | Call]
    _: KW_ONLY
    done: Function | None = None
    goal: Function | None = None
    pseudo_reward: Function | None = None
    parameters: Mapping[str, int] = field(default_factory=dict)
    sees: Names | None = None

    @property
    def calls(self) -> list[Call]:
        children: Any = self.children.split() if isinstance(self.children, str) else self.children
        children = children if isinstance(children, list | tuple) else [children]
        return [Call(x) if isinstance(x, str) else x for x in children]


@dataclass(frozen=True, eq=False)
class TaskGraph:
    """A hierarchy for MAXQ. Pass it as `agent`.

    Args:
        variables: Maps each variable's name to its number of values, in the observation's order.
        nodes: Its tasks and primitives. The first is the root.
        features: Named integer functions of the state, which `sees` can list like variables.
        possible: A function that is true in the states that can occur. By default, all can.
        resource: A variable that is used up, and ends the episode at 0. Only the root sees it.
        name: The name to use in labels and folder names.
    """

    variables: Mapping[str, int]
    nodes: Sequence[Task | Primitive]
    _: KW_ONLY
    features: Mapping[str, Function] = field(default_factory=dict)
    possible: Function | None = None
    resource: str | None = None
    name: str = "graph"
