"""A policy as a tree, of which the likeliest part is shown."""

import heapq
from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np

from envs_jax.sensing.diagnosis import STOP, Names, Problem
from hassle_jax.sensing.diagnosis.steps import Policy, after, lookahead

Node = dict[str, Any]
RARE = 0.2  # over the nodes, the least probability of one that is unfolded


def grow(problem: Problem, names: Names, policy: Policy, nodes: int) -> Node:
    """Shows what follows at most `nodes` actions, none very rare. Others lack `branches`."""
    root, order = {"chance": 1.0}, count()
    waiting: list[tuple[float, int, Node, np.ndarray, int, np.ndarray]] = []

    def describe(found: list[Node], states: np.ndarray) -> None:
        (view, probs, _), actions = lookahead(problem, states), policy(states).tolist()
        for i, (node, a) in enumerate(zip(found, actions, strict=True)):
            node["belief"] = dict(
                zip(names.classes, view.belief[i].astype(float).round(4).tolist(), strict=True)
            )
            if a == STOP:
                node["diagnosis"] = names.diagnoses[view.diagnosis[i]]
            else:
                node |= {"action": names.actions[a], "cost": float(f"{view.cost[i, a]:.7g}")}
                heapq.heappush(
                    waiting, (-node["chance"], next(order), node, states[i], a, probs[i, a])
                )

    describe([root], problem.model.start()[None])
    for _ in range(nodes):
        if not waiting or -waiting[0][0] < RARE / nodes:
            break
        *_, node, state, a, probs = heapq.heappop(waiting)
        results, told = np.flatnonzero(probs), names.results[a]
        words = [
            told[v] if v < len(told) else "no result" if told else "then" for v in results.tolist()
        ]
        node["branches"] = [
            {"result": word, "chance": node["chance"] * float(probs[v])}
            for word, v in zip(words, results, strict=True)
        ]
        describe(
            node["branches"],
            after(problem, np.tile(state, (len(results), 1)), 0 * results + a, results),
        )
    return root


def lines(node: Node, lead: str = "", below: str = "") -> Iterator[str]:
    if "diagnosis" in node:
        name, belief = max(node["belief"].items(), key=lambda x: x[1])
        step = f"=> {node['diagnosis']}  [{belief:.0%} {name}; {node['chance']:.1%} of cases]"
    else:
        step = f"{node['action']} (cost {node['cost']:g})" + " ..." * ("branches" not in node)
    yield lead + step
    for branch in node.get("branches", ()):
        last = branch is node["branches"][-1]
        fork, stem = ("`-- ", "    ") if last else ("|-- ", "|   ")
        yield from lines(branch, f"{below}{fork}{branch['result']}: ", below + stem)
