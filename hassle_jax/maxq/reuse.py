"""What a new task graph can take over from the tables of an old one."""

from typing import Any

import numpy as np

from envs_jax._config.errors import InputError
from hassle_jax.maxq.agent import Params
from hassle_jax.maxq.hierarchy import hierarchy
from hassle_jax.maxq.layout import Layout
from hassle_jax.maxq.unrolling import Unrolled


def reuse(old: Layout, known: Params, new: Layout, fresh: Params) -> Params:
    """The tables `fresh`, with all that `known` has of the same leaves and subtasks.

    A table is the same if its name, what it sees and its meaning are. The root's never are.
    """
    table: Any = np.array(fresh.table)
    cooled: Any = np.array(fresh.cooled)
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
            table[:, here] = known.table[:, there]
            kept.add(owner)
    before, now = (hierarchy(x, True).names for x in (old, new))
    if not (tasks := kept & set(before) & set(now)):
        raise InputError("The two graphs have no subtask with the same name, `done` and `sees`.")
    for name in tasks:
        cooled[:, now.index(name)] = known.cooled[:, before.index(name)]
    return fresh._replace(table=table, cooled=cooled)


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
