"""What exploration hands to a fitter, and what it gets back."""

from typing import NamedTuple, Protocol

import numpy as np
from jax import Array

from envs_jax.paths.interface import Options

NO_ROW = -1  # as a row of a batch, it stands for the value 0
RESOLUTION = 1e-3  # share of a typical return; single precision cannot resolve much less


class ValueFunction(Protocol):
    """A fitted function, as a pytree of arrays. The greedy policy takes the highest score."""

    def scores(self, options: Options) -> Array:
        """f32[actions]."""


class Fitter(Protocol):
    def fit(self, batch: "Batch", seed: int) -> ValueFunction: ...


def backups(options: Options, values: Array) -> Array:
    """B(s, a) = r(s, a) + V(a(s)), from the values of the next states."""
    return options.reward + values * ~options.ends


def median_size(numbers: np.ndarray) -> float:
    """Of those that are not 0; it is 0 if all are."""
    return float(np.median(np.abs(numbers[numbers != 0]))) if numbers.any() else 0.0


class Errors(NamedTuple):
    """Each error is V[first] - V[second] + offset, for values V of a batch's rows."""

    first: np.ndarray  # i64[errors]
    second: np.ndarray
    offset: np.ndarray
    one_sided: np.ndarray  # bool[errors], it counts only where it is positive
    weight: np.ndarray

    @staticmethod
    def join(*parts: tuple[float, "Errors"]) -> "Errors":
        """Takes pairs of a weight and some errors."""
        weighted = (x._replace(weight=weight * x.weight) for weight, x in parts)
        joint = Errors(*map(np.concatenate, zip(*weighted, strict=True)))
        return joint.where(joint.weight > 0)

    def where(self, kept: np.ndarray) -> "Errors":
        return Errors(*(x[kept] for x in self))

    def of(self, values: np.ndarray) -> np.ndarray:
        """`values` ends with a further 0, for NO_ROW."""
        return values[self.first] - values[self.second] + self.offset

    def offset_above(self, level: float) -> np.ndarray:
        """The offsets for values that are counted from `level`. NO_ROW stays at 0."""
        return self.offset + level * (self.first != NO_ROW) - level * (self.second != NO_ROW)

    def loss(self, errors: np.ndarray) -> np.ndarray:
        return self.squares(errors).sum(axis=-1)

    def squares(self, errors: np.ndarray) -> np.ndarray:
        return self.weight * self.counts(errors) * errors**2

    def counts(self, errors: np.ndarray) -> np.ndarray:
        return ~self.one_sided | (errors > 0)


class Batch(NamedTuple):
    """A row for each action that was tried in a state on a best known path."""

    features: np.ndarray  # f64[rows, features], of the state that it leads to
    reward: np.ndarray  # f64[rows]
    ends: np.ndarray  # bool[rows]
    value: np.ndarray  # f64[rows], the best known return from the state that it leads to
    best: np.ndarray  # i64[rows], the row of the path's own action in the same state
    parent: np.ndarray  # i64[rows], the row that led to that state, or NO_ROW at a start
    unit: float = 1.0  # of reward. Margins and tolerances are multiples of it

    @staticmethod
    def join(parts: "list[Batch]") -> "Batch":
        firsts = np.cumsum([0, *(len(x.best) for x in parts[:-1])])
        moved = (
            x._replace(best=x.best + n, parent=np.where(x.parent == NO_ROW, NO_ROW, x.parent + n))
            for x, n in zip(parts, firsts, strict=True)
        )
        *columns, units = zip(*moved, strict=True)
        return Batch._make([*map(np.concatenate, columns), max(units)])

    def typical_reward(self) -> float:
        """The median size of the rewards that are not 0, or of the returns if there are none."""
        reward, total = (median_size(x) for x in (self.reward, self.reward + self.value))
        return max(reward, RESOLUTION * total) if reward else total or 1.0

    def in_units(self) -> "Batch":
        """The same batch for every scale of the problem's rewards."""
        return self._replace(reward=self.reward / self.unit, value=self.value / self.unit, unit=1.0)

    @property
    def gap(self) -> np.ndarray:
        """f64[rows], how much less an action is known to earn than the best one."""
        q = self.reward + self.value
        tie = np.isclose(q[self.best], q, rtol=1e-6, atol=1e-6 * self.unit)  # rewards are rounded
        return np.where(tie, 0, q[self.best] - q)

    @property
    def on_path(self) -> np.ndarray:
        return self.best == np.arange(len(self.best))

    def supervised(self) -> Errors:
        """V(s) - Vhat(s)."""
        return self._errors(~self.ends, self._next, NO_ROW, -self.value, False)

    def bellman(self) -> Errors:
        """B(s, a*) - V(s)."""
        kept = self.on_path & (self.parent != NO_ROW)
        return self._errors(kept, self._next, self.parent, self.reward, False)

    def dominance(self, margin: float) -> Errors:
        """B(s, a-) + margin - V(s), where it is positive."""
        kept = (self.gap > 0) & (self.parent != NO_ROW)
        return self._errors(kept, self._next, self.parent, self.reward + margin, True)

    def advantage(self, margin: float) -> Errors:
        """B(s, a-) + margin - B(s, a*), where it is positive."""
        offset = self.reward + margin - self.reward[self.best]
        return self._errors(self.gap > 0, self._next, self._next[self.best], offset, True)

    def leads(self) -> Errors:
        """B(s, a) + gap - B(s, a*). Being two-sided, it lets the noise of returns average out."""
        offset = self.value[self.best] - self.value
        return self._errors(~self.on_path, self._next, self._next[self.best], offset, False)

    @property
    def _next(self) -> np.ndarray:
        return np.where(self.ends, NO_ROW, np.arange(len(self.ends)))

    def _errors(self, kept: np.ndarray, *columns: np.ndarray | int) -> Errors:
        return Errors(*np.broadcast_arrays(*columns, 1.0)).where(kept)
