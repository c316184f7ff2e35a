"""A Markov decision process as tables, and its optimum."""

from collections import defaultdict, namedtuple
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from numbers import Integral
from typing import Any, Self

import numpy as np

from envs_jax._config.errors import InputError
from envs_jax.finite.variables import Variables, count, describe
from envs_jax.own.calling import explained

TOLERANCE = 1e-11
MAX_SWEEPS = 100_000

Rules = Callable[[Any, int], Iterable[tuple[float, Any, float, bool]]]


@dataclass(frozen=True, eq=False, repr=False)
class Mdp:
    """A finite Markov decision process. Make one with `build`, and pass it as `env`."""

    name: str
    variables: Variables
    visible: Variables  # those that an agent sees: the last ones
    start: np.ndarray  # f64[states], the probability of starting in each
    chance: np.ndarray  # f64[states, actions, outcomes], each outcome's probability
    after: np.ndarray  # i32[states, actions, outcomes], the next state
    reward: np.ndarray  # f64[states, actions, outcomes]
    terminal: np.ndarray  # bool[states, actions, outcomes]

    @classmethod
    def build(
        cls,
        variables: Variables,
        actions: int,
        rules: Rules,
        start: Callable[[Any], float],
        *,
        hidden: Sequence[str] = (),
        name: str = "Mdp",
    ) -> Self:
        """Builds the tables from functions of one state, which is a named tuple of the variables.

        Args:
            variables: Maps each state variable's name to its number of values.
            actions: The number of actions.
            rules: Takes a state and an action, and returns the possible outcomes, each as
                `(probability, next state, reward, terminated)`.
            start: Takes a state, and returns its relative probability of starting an episode.
            hidden: Variables that agents do not see. They must come first.
            name: The name to use in labels and folder names.
        """
        count(variables)
        if not (isinstance(actions, Integral) and actions > 0):
            raise InputError(f"actions = {actions!r}: it should be their number.")
        if set(list(variables)[: len(hidden)]) != set(hidden) or len(hidden) == len(variables):
            raise InputError("The hidden variables must be the first ones, and not all.")
        with explained("variables"):
            state = namedtuple("State", variables)  # type: ignore[misc]
        states = list(map(state._make, product(*map(range, variables.values()))))
        number = {s: i for i, s in enumerate(states)}
        with explained("start(state)"):
            weights = np.array([float(start(s)) for s in states])
        if not (weights.min() >= 0 < weights.sum() < np.inf):
            raise InputError("start should give weights from 0 up, and some state more than 0.")
        with explained("rules(state, action)"):
            rows = [_outcomes(rules, s, a, number) for s in states for a in range(actions)]
        table = np.zeros((len(rows), max(map(len, rows)), 4))
        for i, row in enumerate(rows):
            table[i, : len(row)] = row
        chance, after, reward, terminal = table.T.reshape(4, -1, len(states), actions).transpose(
            0, 2, 3, 1
        )
        if not np.isfinite(reward).all():
            state_at_fault = describe(variables, int(np.argwhere(~np.isfinite(reward))[0, 0]))
            raise InputError(f"A reward is not finite where {state_at_fault}.")
        visible = {k: n for k, n in variables.items() if k not in hidden}
        tables = chance.copy(), after.astype(np.int32), reward.copy(), terminal > 0
        return cls(name, dict(variables), visible, weights / weights.sum(), *tables)

    def reachable(self) -> np.ndarray:
        """bool[states], the states that an episode can visit before it terminates."""
        reached = frontier = self.start > 0
        while frontier.any():
            found = np.zeros_like(reached)
            found[self.after[frontier][(self.chance[frontier] > 0) & ~self.terminal[frontier]]] = (
                True
            )
            frontier, reached = found & ~reached, reached | found
        return reached

    def optimal_values(self, gamma: float = 1.0) -> np.ndarray | None:
        """f64[states, actions]: Q*, in the reachable states. None if it is not finite."""
        live = self.reachable()[:, None, None]
        reward, onward = (live * self.chance * x for x in (self.reward, gamma * ~self.terminal))
        reward = reward.sum(axis=-1)
        return converge(
            lambda v: reward + (onward * v[self.after]).sum(axis=-1), np.zeros(len(reward))
        )

    def optimal_return(self) -> float | None:
        """The best undiscounted return from a random start, if every variable is observed."""
        values = self.optimal_values()
        return None if values is None else float(self.start @ values.max(axis=1))

    def __repr__(self) -> str:
        return f"<Mdp {self.name}: {len(self.start):,} states, {self.chance.shape[1]} actions>"


def converge(
    backup: Callable[[np.ndarray], np.ndarray],
    values: np.ndarray,
    sweeps: int = 1,
    floor: bool = False,
) -> np.ndarray | None:
    """Value iteration. Returns Q, or None if it does not converge.

    `backup` maps V to Q, and each call counts as `sweeps` sweeps. Set `floor` if the values are
    bounded below, so that a long steady fall is not mistaken for divergence.
    """
    drift, patience = np.inf, (len(values) + 1000) // sweeps  # longer than any path without a loop
    for sweep in range(1, MAX_SWEEPS):
        q = backup(values)
        best = np.where(np.isneginf(best := q.max(axis=1)), 0, best)  # no action is available
        step, values = best - values, best
        change = np.abs(step).max()
        if change <= TOLERANCE * max(np.abs(values).max(), 1):
            return q
        if sweep % patience == 0:
            if (step.max() if floor else change) > drift * (1 - 1e-9):
                break
            drift = change
    return None


def _outcomes(rules: Rules, state: Any, action: int, number: dict[Any, int]) -> list[tuple]:
    merged: dict[tuple, float] = defaultdict(float)
    for probability, after, reward, terminated in rules(state, action):
        if tuple(after) not in number:
            raise InputError(f"Action {action} leads from {state} to {after}, which is no state.")
        if probability:
            merged[number[tuple(after)], reward, bool(terminated)] += probability
    if abs(sum(merged.values()) - 1) > 1e-6 or min(merged.values()) < 0:
        raise InputError(
            f"The probabilities of action {action} in {state} should be positive and add up to 1, "
            f"but are {list(merged.values())}."
        )
    return [(probability, *outcome) for outcome, probability in merged.items()]
