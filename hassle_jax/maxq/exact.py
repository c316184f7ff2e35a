"""Computes the recursively optimal V and C exactly, solving each task after its children."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy  # it loads `sparse` on first use, which keeps that out of every start-up

from envs_jax._config.errors import InputError
from envs_jax._config.overrides import look_up
from envs_jax.finite import Mdp
from envs_jax.finite.mdp import converge
from envs_jax.finite.variables import Variables, describe
from hassle_jax.maxq.tasks import TaskGraph
from hassle_jax.maxq.unrolling import ABSENT, Unrolled, unroll

TIE = 1e-8
BLOCK = 256  # columns that are solved for at once


@dataclass(frozen=True, repr=False)
class Decomposition:
    """V and C in every state. Nodes are the leaves and then the tasks, in the order of `names`."""

    variables: Variables  # these number the states; the last one varies fastest
    names: list[str]  # such as "North" and "Navigate(target=2)"; the root is last
    v: np.ndarray  # f64[states, nodes]
    c: np.ndarray  # f64[states, tasks, slots], the completion values
    inner: np.ndarray  # the same with pseudo-rewards
    child: np.ndarray  # i32[states, tasks, slots], a node, or -1 where that child cannot run
    policy: np.ndarray  # i64[states, tasks], the slot of the child that each task chooses
    mean_return: float | None = None  # of the hierarchical policy; None for learned values

    def value(self, name: str, **state: int) -> float:
        """V of a node, in the state with those variables."""
        node = look_up("node", name, {x: i for i, x in enumerate(self.names)})
        return float(self.v[self._number(state), node])

    def explain(self, **state: int) -> list[tuple[str, float]]:
        """The terms of the root's value in that state: the chosen leaf's V, then each C upwards."""
        s, node, leaves, terms = (
            self._number(state),
            len(self.names) - 1,
            self.v.shape[1] - self.c.shape[1],
            [],
        )
        while node >= leaves:
            call = s, node - leaves, self.policy[s, node - leaves]
            if (child := self.child[call]) == ABSENT:
                raise InputError(f"No child of {self.names[node]} can run in that state.")
            terms.append((f"C({self.names[node]}, {self.names[child]})", float(self.c[call])))
            node = child
        return [(f"V({self.names[node]})", float(self.v[s, node])), *reversed(terms)]

    def _number(self, state: dict[str, int]) -> int:
        if set(state) != set(self.variables) or not all(
            x in range(self.variables[k]) for k, x in state.items()
        ):
            raise InputError(
                f"Give each variable a value from 0 to below its size: {self.variables}."
            )
        return int(
            np.ravel_multi_index([state[x] for x in self.variables], tuple(self.variables.values()))
        )


def solve(
    graph: TaskGraph, mdp: Mdp, gamma: float = 1.0, pseudo_rewards: bool = True
) -> Decomposition:
    """The values that MAXQ-Q converges to, or without `pseudo_rewards` MAXQ-0.

    The solution ignores the graph's abstractions, and can depend on hidden variables. Unreachable
    states have the value 0. `mean_return` is discounted by `gamma`, like the values.
    """
    if not 0 <= gamma <= 1:
        raise InputError(f"gamma = {gamma}: it should be from 0 to 1.")
    require_fit(g := unroll(graph), mdp)
    solver = _Solver(g, mdp, gamma, pseudo_rewards)
    for task in range(len(g.nodes)):
        solver.solve(task)
    tables = solver.v, solver.c, solver.inner, solver.child, solver.policy
    return Decomposition(mdp.variables, g.names, *tables, float(mdp.start @ solver.v[:, -1]))


def require_fit(g: Unrolled, mdp: Mdp) -> None:
    """Refuses a graph whose variables, actions, `possible` or goals do not fit the MDP."""
    if not isinstance(mdp, Mdp):
        raise InputError(f"This needs an Mdp, such as envs_jax.finite.taxi(), and not {mdp!r}.")
    require_match(g, dict(mdp.visible), mdp.chance.shape[1])
    live = np.flatnonzero(mdp.reachable())
    if (excluded := live[~g.possible[live % g.states]]).size:
        where = describe(mdp.variables, excluded[0])
        raise InputError(f"`possible` excludes {where}, but an episode can get there.")
    for i, node in enumerate(g.nodes):
        running = live[g.used[live % g.states, i].any(axis=1)]
        after, occurs = mdp.after[running] % g.states, mdp.chance[running] > 0
        ends = occurs & (mdp.terminal[running] | g.done[after, i])
        if ends.any() and not (node.task.pseudo_reward or g.goal[after[ends], i].any()):
            raise InputError(
                f"{node.name} never ends in its goal, so it would shun every way to end. If it "
                "should end the episode, give it `goal=lambda s: True`."
            )


def require_match(g: Unrolled, variables: Variables | None, actions: int) -> None:
    if variables is not None and list(variables.items()) != list(g.graph.variables.items()):
        raise InputError(
            f"The task graph has the variables {g.graph.variables}, but the world {variables}."
        )
    for leaf in g.leaves:
        if leaf.action >= actions:
            raise InputError(
                f"{leaf.name} is action {leaf.action}, but the world has 0 to {actions - 1}."
            )


class _Solver:
    """Solves one task at a time, from the exit matrices of its children.

    A node's exit matrix is [states, 2 * states]: the discounted probability that the node, started
    in one state, ends in another. The second half of the columns is for exits that end the episode.
    """

    def __init__(self, g: Unrolled, mdp: Mdp, gamma: float, pseudo_rewards: bool) -> None:
        self.g, self.n, self.leaves, live = g, len(mdp.start), len(g.leaves), mdp.reachable()
        seen = np.arange(self.n) % g.states
        self.child = np.where(live[:, None, None], g.child[seen], ABSENT)
        self.done, self.pseudo_reward = g.done[seen], g.pseudo_reward[seen] * pseudo_rewards
        self.v, self.policy = np.zeros((self.n, len(g.names))), np.zeros(self.done.shape, int)
        self.c, self.inner = np.zeros((2, *self.child.shape))
        self._exits: dict[Any, scipy.sparse.csr_array] = {}
        for i, leaf in enumerate(g.leaves):
            probability, after, reward, terminal = (
                x[:, leaf.action] for x in (mdp.chance, mdp.after, mdp.reward, mdp.terminal)
            )
            self.v[:, i] = live * (probability * reward).sum(axis=1)
            where = np.arange(self.n).repeat(after.shape[1]), (after + self.n * terminal).ravel()
            self._exits[i] = scipy.sparse.csr_array(
                (gamma * probability.ravel(), where), shape=(self.n, 2 * self.n)
            )

    def solve(self, task: int) -> None:
        child, done = self.child[:, task], self.done[:, task]
        goes_on = np.append(~done, np.zeros(self.n, bool))
        calls = [self._call(child[:, slot], done) for slot in range(child.shape[1])]
        below = np.take_along_axis(self.v, np.maximum(child, 0), axis=1)
        # An interrupted child does not earn all of its value.
        unearned = np.stack([x for _, x in calls], axis=1)
        exits = scipy.sparse.vstack([x for x, _ in calls], "csr")
        ending = np.tile(self.pseudo_reward[:, task], 2)

        def completions(values: np.ndarray, otherwise: Any) -> np.ndarray:
            ahead = exits @ np.where(goes_on, np.tile(values, 2), otherwise)
            return np.where(child == ABSENT, 0, ahead.reshape(-1, self.n).T - unearned)

        q = converge(
            lambda v: np.where(child == ABSENT, -np.inf, below + completions(v, ending)),
            np.zeros(self.n),
        )
        if q is None:
            raise self._endless(task)
        self.inner[:, task] = np.where(child == ABSENT, 0, q - below)
        self.policy[:, task] = policy = (q >= q.max(axis=1, keepdims=True) - TIE).argmax(axis=1)
        chosen = np.arange(self.n), policy
        earned = np.where(child[chosen] == ABSENT, 0, (below - unearned)[chosen])
        inside = self._factorise(task, exits[policy * self.n + np.arange(self.n)], goes_on)
        self.v[:, self.leaves + task] = values = inside.solve(earned)
        self.c[:, task] = completions(values, 0)

    def _call(
        self, child: np.ndarray, stop: np.ndarray
    ) -> tuple[scipy.sparse.csr_array, np.ndarray]:
        """The exit matrix of the child called in each state, and its value left on interruption."""
        exits, unearned = scipy.sparse.csr_array((self.n, 2 * self.n)), np.zeros(self.n)
        for node in set(np.unique(child).tolist()) - {ABSENT}:
            own = scipy.sparse.diags_array(1.0 * (child == node)) @ self._exit(node, stop)
            exits += own
            if node >= self.leaves:
                unearned += own[:, : self.n] @ self.v[:, node]
        return exits, unearned

    def _exit(self, node: int, stop: np.ndarray) -> scipy.sparse.csr_array:
        """A node's exit matrix. In the states of `stop`, a task above is done and interrupts it."""
        if node < self.leaves:
            return self._exits[node]
        task = node - self.leaves
        stop = stop | self.done[:, task]
        if (key := (node, stop.tobytes())) not in self._exits:
            chosen = self.child[np.arange(self.n), task, self.policy[:, task]]
            step, goes_on = (
                self._call(np.where(stop, ABSENT, chosen), stop)[0],
                np.append(~stop, np.zeros(self.n, bool)),
            )
            inside, leaving = self._factorise(task, step, goes_on), (step * ~goes_on).tocsc()
            leaving.eliminate_zeros()
            ends = np.flatnonzero(np.diff(leaving.indptr))
            blocks = [
                scipy.sparse.csr_array(inside.solve(leaving[:, part].toarray()))
                for part in np.split(ends, range(BLOCK, len(ends), BLOCK))
            ]
            self._exits[key] = (
                scipy.sparse.hstack(blocks, "csr")
                @ scipy.sparse.eye_array(2 * self.n, format="csr")[ends]
            )
        return self._exits[key]

    def _factorise(self, task: int, step: scipy.sparse.csr_array, goes_on: np.ndarray) -> Any:
        try:
            return scipy.sparse.linalg.splu(
                (scipy.sparse.eye_array(self.n) - (step * goes_on).tocsr()[:, : self.n]).tocsc()
            )
        except RuntimeError:
            raise self._endless(task) from None

    def _endless(self, task: int) -> InputError:
        return InputError(
            f"{self.g.nodes[task].name} has no finite value: from some state it cannot end, or "
            "loses nothing by going on. Check its `done` and its children. If steps are free, give "
            "it a positive pseudo_reward, and take a gamma below 1."
        )
