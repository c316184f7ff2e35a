"""A cost-observable MDP: world actions, and sensors that can be paid for along with them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from envs_jax._config.errors import InputError
from envs_jax._config.overrides import look_up

NO_SENSOR = "none"
TOLERANCE = 1e-3  # files round their probabilities, so a row may miss 1 by this much
MAX_NONZEROS = 2 * 10**7  # non-zero ones, in each table
MAX_REWARD = 1e20


class Sensor(NamedTuple):
    name: str
    cost: float
    readings: sparse.csr_array  # [states, readings]


class Signals(NamedTuple):
    """All that may be perceived. A signal is a sensor, its reading and the free observation."""

    probs: sparse.csr_array  # [next states * actions, signals]; each sensor's add up to 1
    sensor: np.ndarray  # i64[signals], ascending


class BadRow(InputError):
    """A row of probabilities is wrong. A reader can tell from which line it came."""

    def __init__(self, message: str, table: str, row: int) -> None:
        super().__init__(message)
        self.table, self.row = table, row


@dataclass(frozen=True, eq=False, repr=False)
class Comdp:
    """Make one with `build` or `read_pomdp`. Without sensors it is a plain POMDP."""

    states: Sequence[str]  # names
    actions: Sequence[str]  # names of the world actions
    observations: Sequence[str]  # names
    sensors: Sequence[Sensor]  # the first is free, and tells nothing
    transition: sparse.csr_array  # [states * actions, next states]
    observation: sparse.csr_array  # [next states * actions, observations], which are free
    reward: np.ndarray  # f64[states, actions], expected
    discount: float
    start: np.ndarray  # f64[states], the first belief

    @classmethod
    def build(
        cls,
        transition: Sequence[Any],
        observation: Sequence[Any],
        reward: Any,
        discount: float,
        *,
        start: Any = None,
        sensors: Mapping[str, tuple[float, Any]] | None = None,
        names: Mapping[str, Sequence[str]] | None = None,
    ) -> Self:
        """Checks a model's tables. Each matrix may be dense, or one of SciPy's sparse ones.

        Args:
            transition: For each action, a matrix from states to next states.
            observation: For each action, a matrix from next states to free observations.
            reward: A matrix of states by actions.
            discount: From 0 to 1.
            start: The first belief; by default uniform.
            sensors: By name, a cost and a matrix from next states to readings.
            names: Lists under any of "states", "actions" and "observations".
        """
        reward = np.array(reward, float)
        if reward.ndim != 2 or not reward.size or not (np.abs(reward) <= MAX_REWARD).all():
            raise InputError("reward should be a matrix of states by actions, within ±1e20.")
        if not 0 <= discount <= 1:
            raise InputError(f"discount = {discount}: it should be from 0 to 1.")
        n, actions = reward.shape
        moves, seen = _stack("T", transition, n, actions, n), _stack("O", observation, n, actions)
        sizes = {"states": n, "actions": actions, "observations": seen.shape[1]}
        known = {k: list((names or {}).get(k, map(str, range(x)))) for k, x in sizes.items()}
        if list(map(len, known.values())) != list(sizes.values()):
            raise InputError(f"names should list as many as the tables have: {sizes}.")
        states, by_pair = known["states"], (known["states"], known["actions"])
        first = np.full(n, 1 / n) if start is None else np.ravel(start)
        if len(first) != n:
            raise InputError(f"start should have a probability for each of the {n} states.")
        paid = [Sensor(NO_SENSOR, 0.0, sparse.csr_array(np.ones((n, 1))))]
        for name, (cost, readings) in (sensors or {}).items():
            if name == NO_SENSOR or not 0 <= cost <= MAX_REWARD:
                raise InputError(f"Sensor {name!r} needs a cost from 0 up, and not that name.")
            table = f"S: {name}"
            paid += [
                Sensor(
                    name, float(cost), normalised_rows(table, _stack(table, [readings], n), states)
                )
            ]
        return cls(
            **known,
            sensors=paid,
            transition=normalised_rows("T", moves, *by_pair),
            observation=normalised_rows("O", seen, *by_pair),
            reward=reward,
            discount=float(discount),
            start=normalised_rows("start", sparse.csr_array(first[None], dtype=float)).toarray()[0],
        )

    @property
    def costs(self) -> np.ndarray:
        """Those of the sensors."""
        return np.array([sensor.cost for sensor in self.sensors])

    def by_action(self, table: sparse.csr_array) -> list[sparse.csr_array]:
        """Splits a table that has a row for each state and action."""
        return [table[a :: len(self.actions)] for a in range(len(self.actions))]

    @cached_property
    def nonterminal(self) -> np.ndarray:
        """bool[states], false where nothing can happen any more."""
        table, nonterminal = self.transition.tocoo(), np.array(self.reward.any(axis=1))
        state = table.row // len(self.actions)
        nonterminal[state[state != table.col]] = True
        return nonterminal

    @property
    def may_idle(self) -> bool:
        """Whether a delay can be free. Bellman's equation may then have several solutions."""
        return self.discount == 1 and bool((self.reward[self.nonterminal] >= 0).any())

    @cached_property
    def can_end(self) -> bool:
        """Whether from every state there is a way to one that is not `nonterminal`."""
        from scipy.sparse.csgraph import dijkstra  # it is slow to import

        backwards = reduce(add, self.by_action(self.transition)).T
        ends = np.flatnonzero(~self.nonterminal)
        return bool(len(ends) and dijkstra(backwards, indices=ends, min_only=True).max() < np.inf)

    @cached_property
    def signals(self) -> Signals:
        """A reading and the free observation are independent, given the next state."""
        free, parts = self.observation.tocoo(), []
        for *_, readings in self.sensors:
            i, j = entries(readings, free.row // len(self.actions), MAX_NONZEROS)
            pair = free.col[i].astype(np.int64) * readings.shape[1] + readings.indices[j]
            signal = np.unique(pair, return_inverse=True)[1]
            parts.append(sparse.csr_array((free.data[i] * readings.data[j], (free.row[i], signal))))
        sensor = np.repeat(np.arange(len(parts)), [x.shape[1] for x in parts])
        return Signals(sparse.hstack(parts, format="csr"), sensor)

    def update(
        self,
        belief: Any,
        action: int | str,
        observation: int | str,
        sensor: int | str = NO_SENSOR,
        reading: int | str = 0,
    ) -> np.ndarray:
        """The belief after an action, by Bayes' rule. Names and numbers both work."""
        rows = slice(_number("action", action, self.actions), None, len(self.actions))
        readings = self.sensors[_number("sensor", sensor, [x.name for x in self.sensors])].readings
        same = readings.shape[1] == len(self.observations)
        r = _number(
            "reading", reading, self.observations if same else self.states, readings.shape[1]
        )
        o = _number("observation", observation, self.observations)
        likelihood = self.observation[rows, [o]].multiply(readings[:, [r]]).toarray()[:, 0]
        joint = self.as_belief(belief) @ self.transition[rows] * likelihood
        if not joint.any():
            raise InputError("Under this belief and action, that cannot be perceived.")
        return joint / joint.sum()

    def as_belief(self, belief: Any) -> np.ndarray:
        belief = np.asarray(belief, float)
        if belief.shape != self.start.shape or not (belief.min() >= 0 and _is_one(belief.sum())):
            raise InputError(
                f"A belief should be {len(self.start):,} probabilities that add up to 1."
            )
        return belief / belief.sum()

    def __repr__(self) -> str:
        sizes = map(len, (self.states, self.actions, self.observations, self.sensors[1:]))
        return "<Comdp: {:,} states, {:,} actions, {:,} observations, {} sensors>".format(*sizes)


def entries(matrix: sparse.csr_array, rows: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """For every entry of the given rows: which of them it is in, and its place in the matrix."""
    counts = np.diff(matrix.indptr)[rows].astype(np.int64)
    if counts.sum() > most:
        raise InputError(
            f"This model is too dense: a step has {counts.sum():,} possible outcomes over all "
            f"states and actions, and the limit is {most:,}."
        )
    owner = np.repeat(np.arange(len(rows), dtype=np.int32), counts)
    return owner, np.arange(len(owner)) + (matrix.indptr[rows] - counts.cumsum() + counts)[owner]


def normalised_rows(
    table: str, matrix: sparse.csr_array, states: Sequence[str] = (), actions: Sequence[str] = ()
) -> sparse.csr_array:
    """The matrix with rows that add up to 1 exactly. They must do so nearly."""
    sums, negative = matrix.sum(axis=1), (matrix < 0).sum(axis=1) > 0
    for row in np.flatnonzero(negative | ~_is_one(sums))[:1].tolist():
        state, action = divmod(row, len(actions) or 1)
        place = table + (f": {actions[action]}" if actions else "")
        place += f" : {states[state]}" if states else ""
        fault = "hold a negative one" if negative[row] else f"add up to {sums[row]:.6g}, not 1"
        raise BadRow(f"The probabilities of `{place}` {fault}.", table, row)
    result = sparse.csr_array(sparse.diags_array(1 / sums) @ matrix)
    result.eliminate_zeros()
    result.sort_indices()
    return result


def _is_one(total: Any) -> Any:
    return np.abs(total - 1) <= TOLERANCE * 1.001


def _stack(
    table: str, matrices: Sequence[Any], states: int, actions: int = 1, width: int | None = None
) -> sparse.csr_array:
    """One row for each state and action, with the action running fastest."""
    blocks = [sparse.csr_array(x, dtype=float) for x in matrices]
    if len(blocks) != actions or {x.shape for x in blocks} != {
        (states, width or blocks[0].shape[-1])
    }:
        raise InputError(f"{table} should be {actions} equal matrices with {states} rows each.")
    order = np.arange(states * actions).reshape(actions, states).T.ravel()
    return sparse.vstack(blocks, format="csr")[order]


def _number(kind: str, which: int | str, names: Sequence[str], count: int | None = None) -> int:
    if isinstance(which, str):
        which = look_up(kind, which, {name: i for i, name in enumerate(names)})
    if not 0 <= which < (count := count or len(names)):
        raise InputError(f"{kind} = {which}: it should be from 0 to {count - 1}.")
    return which
