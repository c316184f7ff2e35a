"""Assigns each V and C to a cell (a row) of the learned table. Abstraction makes states share."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from envs_jax._config.errors import InputError
from envs_jax._config.overrides import look_up
from hassle_jax.maxq.tasks import Names, Task, TaskGraph
from hassle_jax.maxq.unrolling import ABSENT, unroll

ZERO = 0  # a cell that is never written, so it always holds 0
MAX_CELLS = 50_000_000


class Table(NamedTuple):
    """The values of one leaf, or the completions of one call, for each combination of its keys."""

    name: str  # "North", or "Get/Navigate"
    keys: dict[str, np.ndarray]  # the values of each parameter, variable or feature, in order
    first: int  # its first cell

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.keys.values()))

    @property
    def cells(self) -> np.ndarray:
        return self.first + np.arange(math.prod(self.shape)).reshape(self.shape)


class Layout:
    def __init__(self, graph: TaskGraph, abstraction: bool) -> None:
        """Without `abstraction`, every table has all states, whatever the graph says."""
        self.unrolled = g = unroll(graph)
        self.abstraction, self.resource = abstraction, graph.resource
        if self.resource is not None:
            look_up("resource", self.resource, graph.variables)
            if not abstraction:
                raise InputError(
                    "A resource is an abstraction, so it needs agent.abstraction=true."
                )
        self.tables: list[Table] = []
        self.size = ZERO + 1
        self.leaf_used = np.stack(
            [(g.used & (g.child == i)).any(axis=(1, 2)) for i in range(len(g.leaves))], axis=1
        )
        self.leaf_cell = np.stack(
            [
                self._add(x.name, x.sees, {}, self.leaf_used[:, [i]])[:, 0]
                for i, x in enumerate(g.leaves)
            ],
            axis=1,
        )
        self.cell = np.full(g.child.shape, ZERO, np.int32)
        for task in dict.fromkeys(node.task for node in g.nodes):
            nodes = [i for i, node in enumerate(g.nodes) if node.task is task]
            for slot, (call, name) in enumerate(zip(task.calls, call_names(task), strict=True)):
                if not (call.final and abstraction):
                    sees, used = (
                        task.sees if call.sees is None else call.sees,
                        g.used[:, nodes, slot],
                    )
                    is_root = task is graph.nodes[0]
                    self.cell[:, nodes, slot] = self._add(
                        name, sees, dict(task.parameters), used, is_root
                    )
        self.cell[g.child == ABSENT] = ZERO

    def _add(
        self,
        name: str,
        sees: Names | None,
        parameters: dict[str, int],
        used: np.ndarray,
        is_root: bool = False,
    ) -> np.ndarray:
        """Makes a table. `used` and the resulting cells are [states, choices of the parameters]."""
        g, somewhere = self.unrolled, used.any(axis=1) | (not self.abstraction)
        seen = {
            x: look_up("variable", x, vars(g.s)) for x in self._names(sees) if x not in parameters
        }
        keys = {key: np.unique(values[somewhere]) for key, values in seen.items()}
        index, known = (
            np.arange(used.shape[1]) + np.zeros((g.states, 1), int),
            np.ones(g.states, bool),
        )
        for key, values in seen.items():
            index = index * len(keys[key]) + np.searchsorted(keys[key], values)[:, None]
            known &= np.isin(values, keys[key])
        keys = {f"{key}=": np.arange(n) for key, n in parameters.items()} | keys
        if is_root and self.resource:  # the learner adds the amount that it expects to be left
            keys["left"] = np.arange(g.graph.variables[self.resource])
            index *= len(keys["left"])
        self.tables.append(table := Table(name, keys, self.size))
        self.size += math.prod(table.shape)
        if self.size > MAX_CELLS:
            raise InputError(
                f"With the table {name}, there are over {MAX_CELLS:,} values. Let it see less."
            )
        return np.where(known[:, None], table.first + index, ZERO).astype(np.int32)

    def _names(self, sees: Names | None) -> Sequence[str]:
        if sees is None or not self.abstraction:
            sees = list(self.unrolled.graph.variables)
        names = sees.replace(",", " ").split() if isinstance(sees, str) else sees
        return [name for name in names if name != self.resource]


lay_out = lru_cache(16)(Layout)


def stored_values(graph: TaskGraph, abstraction: bool = True) -> dict[str, int]:
    """The size of each table. MAXQ-Q's inner copy of the completion values is not counted."""
    return {table.name: math.prod(table.shape) for table in lay_out(graph, abstraction).tables}


def call_names(task: Task) -> list[str]:
    """Names such as "Get/Navigate". A child that is listed twice gets a suffix such as "#1"."""
    children = [call.child for call in task.calls]
    return [
        f"{task.name}/{child}" + f"#{i}" * (children.count(child) > 1)
        for i, child in enumerate(children)
    ]
