"""The transitions that were tried in one problem, and the best known returns through them."""

from typing import NamedTuple

import numpy as np

from hassle_jax.batch.exploration import NO_ACTION, Step
from hassle_jax.batch.interface import NO_ROW, Batch


class Transitions(NamedTuple):
    """One row each. A state is identified by its hash, and a start state by its number."""

    key: np.ndarray  # u64[], of the source and the action; rows are sorted by it
    source: np.ndarray  # u64[]
    target: np.ndarray  # u64[]
    depth: np.ndarray
    action: np.ndarray
    reward: np.ndarray
    ends: np.ndarray
    features: np.ndarray
    value: np.ndarray  # the best known return from the target

    def at(self, rows: np.ndarray) -> "Transitions":
        return Transitions(*(x[rows] for x in self))


class Trajectory(NamedTuple):
    """A path whose states are fitted, and which later episodes branch off."""

    start: int
    keys: np.ndarray  # u64[steps]
    actions: np.ndarray


class TransitionGraph:
    """Episodes that meet in one state after as many steps share what follows it."""

    def __init__(self, adopt: bool = True) -> None:
        """Without `adopt`, a transition keeps the return of the first episode that took it."""
        self.adopt = adopt
        self.steps: Transitions | None = None

    def add(self, starts: np.ndarray, log: Step, payoff: np.ndarray) -> list[Trajectory]:
        """Adds the episodes, backs up any better returns, and returns them as trajectories."""
        lengths = (np.asarray(log.action) != NO_ACTION).sum(axis=0)
        action, reward, ends, features, hashes = (np.asarray(x)[: lengths.max()] for x in log)
        target = hashes.view(np.uint64)[..., 0]
        source = np.vstack([starts.astype(np.uint64), target])[:-1]
        key = source * np.uint64(0x9E3779B97F4A7C15) + action.astype(np.uint64)
        depth = np.indices(action.shape)[0]
        value = payoff + reward[::-1].cumsum(axis=0, dtype=float)[::-1] - reward
        new = Transitions(
            key, source, target, depth, action, reward.astype(float), ends, features, value
        )
        new = new.at(action != NO_ACTION)
        if self.steps is not None:
            new = Transitions(*map(np.concatenate, zip(self.steps, new, strict=True)))
        self.steps = new.at(np.unique(new.key, return_index=True)[1])
        self._back_up(self.steps)
        return [
            Trajectory(starts[i], key[:n, i].copy(), action[:n, i].copy())
            for i, n in enumerate(lengths)
        ]

    def best_path(self, start: int) -> Trajectory:
        assert self.steps is not None
        rows, state = [], self._number(np.uint64(start))
        while state != NO_ROW:
            rows.append(self.best[state])
            state = self.next[rows[-1]]
        return Trajectory(start, self.steps.key[rows], self.steps.action[rows])

    def best_return(self, start: int) -> float:
        return self.values[self._number(np.uint64(start))]

    def batch(self, trajectories: list[Trajectory], capacity: int) -> Batch:
        """Every transition from the trajectories' states. Past `capacity`, others are dropped."""
        x = self.steps
        assert x is not None
        walked = x.key.searchsorted(np.concatenate([y.keys for y in trajectories]))
        entry = np.full(len(self.states) + 1, NO_ROW)
        entry[self.next[walked]] = walked
        kept = np.isin(self.state, self.state[walked])
        row = np.append(kept.cumsum() - 1, NO_ROW)
        state, x = self.state[kept], x.at(kept)
        self.steps = x if len(kept) > capacity else self.steps
        links = row[self.best[state]], row[entry[state]]
        return Batch(x.features.astype(float), x.reward, x.ends, x.value, *links)

    def _back_up(self, x: Transitions) -> None:
        self.states, self.state = np.unique(x.source, return_inverse=True)
        self.next, values = self._number(x.target), np.full(len(self.states) + 1, -np.inf)
        order = np.argsort(-x.depth)
        for rows in np.split(order, np.flatnonzero(np.diff(x.depth[order])) + 1):
            if self.adopt:
                x.value[rows] = np.maximum(x.value[rows], values[self.next[rows]])
            np.maximum.at(values, self.state[rows], x.reward[rows] + x.value[rows])
        (best,) = np.nonzero(x.reward + x.value == values[self.state])
        self.best = best[np.unique(self.state[best], return_index=True)[1]]
        self.values = values

    def _number(self, hashes: np.ndarray | np.uint64) -> np.ndarray:
        """A state's place in `states`, or NO_ROW if no step leaves it."""
        place = self.states.searchsorted(hashes)
        return np.where(np.append(self.states, ~np.uint64(0))[place] == hashes, place, NO_ROW)
