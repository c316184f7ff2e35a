"""Checks whether a graph's state abstractions can represent the exact values."""

from dataclasses import dataclass

import numpy as np

from envs_jax.finite import Mdp
from envs_jax.finite.variables import describe
from hassle_jax.maxq.exact import solve
from hassle_jax.maxq.layout import ZERO, call_names, lay_out
from hassle_jax.maxq.tasks import TaskGraph

TOLERANCE = 1e-6


@dataclass(frozen=True)
class Safety:
    """The result of `check_abstraction`. It is true if the check passed. Print it for details."""

    faults: dict[str, str]  # for each unsafe table, a description of its worst entry

    def __bool__(self) -> bool:
        return not self.faults

    def __str__(self) -> str:
        lines = [f"{table} is unsafe: {fault}" for table, fault in self.faults.items()]
        return "\n".join(lines) or "The abstractions are safe."


def check_abstraction(
    graph: TaskGraph,
    mdp: Mdp,
    gamma: float = 1.0,
    abstraction: bool = True,
    pseudo_rewards: bool = True,
) -> Safety:
    """Checks that all reachable states that share a table entry have the same exact value.

    The values are those of the recursively optimal policy, both with and without pseudo-rewards.
    If `abstraction` is false, only hidden variables can make the check fail.
    """
    layout, exact = lay_out(graph, abstraction), solve(graph, mdp, gamma, pseudo_rewards)
    if graph.resource:
        return Safety(
            {"A resource": "it is an approximation, exact only where the supply suffices."}
        )
    g, states = layout.unrolled, np.flatnonzero(mdp.reachable())
    seen, faults = states % g.states, {}

    def check(name: str, used: np.ndarray, cells: np.ndarray, *values: np.ndarray) -> None:
        where = np.broadcast_to(states[:, None], used.shape)[used]
        for x in values:
            if name not in faults and (fault := _worst(mdp, where, cells[used], x[used])):
                faults[name] = fault

    for i, leaf in enumerate(g.leaves):
        check(
            leaf.name,
            layout.leaf_used[seen, i, None],
            layout.leaf_cell[seen, i, None],
            exact.v[states, i, None],
        )
    for task in dict.fromkeys(node.task for node in g.nodes):
        nodes = [i for i, node in enumerate(g.nodes) if node.task is task]
        for slot, name in enumerate(call_names(task)):
            tables = g.used[seen], layout.cell[seen], exact.c[states], exact.inner[states]
            check(name, *(x[:, nodes, slot] for x in tables))
    return Safety(faults)


def _worst(mdp: Mdp, states: np.ndarray, cells: np.ndarray, values: np.ndarray) -> str | None:
    def say(i: int) -> str:
        return f"{values[i]:.6g} where {describe(mdp.variables, states[i])}"

    if not len(cells):
        return None
    if (unstored := np.abs(values) * (cells == ZERO)).max() > TOLERANCE:
        return f"it is final, so taken as 0, but is {say(unstored.argmax())}."
    order = np.lexsort([values, cells])
    first = np.flatnonzero(np.diff(cells[order], prepend=-1))
    low, high = order[first], order[np.append(first[1:], len(order)) - 1]
    i = (gaps := values[high] - values[low]).argmax()
    return f"one cell holds both {say(low[i])} and {say(high[i])}." if gaps[i] > TOLERANCE else None
