"""Two kinds of `ProbabilityModel`: counted in a table's rows, or from independent tests."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from scipy.special import gammaln

from envs_jax.sensing.diagnosis import UNKNOWN

STRENGTHS = 1, 2, 4, 8, 16


class Counts(NamedTuple):
    """Probabilities counted in the rows that match a state, with a Laplace correction.

    Sets of rows are bits. A result that none of them has is treated as no result.
    """

    rows: Array  # u32[tests, results, words]; with no result, all rows stay
    by_class: Array  # u32[classes, words]
    prior: Array  # f32[classes], counts that are added

    @staticmethod
    def fit(
        results: np.ndarray, labels: np.ndarray, width: int, loss: np.ndarray, room: int
    ) -> "Counts":
        """`room` is the most rows of any fit, so that all have one shape."""

        def bits(members: np.ndarray) -> np.ndarray:
            padding = [(0, 0)] * (members.ndim - 1) + [(0, room + -room % 32 - len(labels))]
            return np.ascontiguousarray(np.packbits(np.pad(members, padding), axis=-1)).view(
                np.uint32
            )

        rows = results.T[:, None] == np.arange(width)[:, None]
        rows[:, -1] = True
        # Leaning to the belief at which stopping costs most, small counts never make a test pay.
        lean = 1 / np.maximum(loss.mean(axis=1), 1e-6 * loss.max() + 1e-30)
        prior = np.float32(_strength(results, labels, len(loss)) * len(loss) * lean / lean.sum())
        return Counts._make([bits(rows), bits(labels == np.arange(len(loss))[:, None]), prior])

    def start(self) -> np.ndarray:
        return np.full(len(self.rows), UNKNOWN, np.int8)

    def done(self, state: Array) -> Array:
        return state != UNKNOWN

    def belief(self, state: Array) -> tuple[Array, Array]:
        counts = self._count(self._matching(state))
        return _normalised(counts + self.prior), (counts > 0).sum() > 1

    def outcomes(self, state: Array, action: Array) -> tuple[Array, Array]:
        counts = self._count(self._matching(state) & self.rows[action])
        seen, total = counts[:-1].sum(axis=1), counts[-1].sum()
        share = seen.sum() / jnp.maximum(total, 1)
        probs = jnp.append(share * _normalised(seen + (seen > 0)), 1 - share)
        return probs, _normalised(counts + self.prior)

    def after(self, state: Array, action: Array, result: Array) -> Array:
        return jnp.where(jnp.arange(len(state)) == action, jnp.int8(result), state)

    def _matching(self, state: Array) -> Array:
        """XLA would repeat a chain of ANDs for each count, but computes a reduction once."""
        rows = self.rows[jnp.arange(len(state)), state]
        return lax.reduce(rows, np.uint32(2**32 - 1), lax.bitwise_and, (0,))

    def _count(self, rows: Array) -> Array:
        counts = lax.population_count(rows[..., None, :] & self.by_class)
        return counts.sum(axis=-1).astype(jnp.float32)


class NaiveBayes(NamedTuple):
    """Results are independent given the class (naive Bayes), and a repair changes the class.

    A state has a row of results for each stage. A repair ends a stage, so tests can be done again.
    """

    prior: Array  # f32[classes]
    likelihood: Array  # f32[actions, results, classes]; a repair always has no result
    repairs: Array  # f32[repairs, classes, classes]; they are the last actions

    @staticmethod
    def fit(
        results: np.ndarray, labels: np.ndarray, width: int, loss: np.ndarray, room: int
    ) -> "NaiveBayes":
        k, tables = len(loss), []
        for column in results.T.astype(int):
            counts = np.bincount(column * k + labels, minlength=width * k).reshape(width, k)
            seen = counts[:-1] + counts[:-1].any(axis=1, keepdims=True)
            absent = counts[-1].sum() / len(labels)
            tables.append([*((1 - absent) * seen / np.maximum(seen.sum(axis=0), 1)), [absent] * k])
        prior = (np.bincount(labels, minlength=k) + 1) / (len(labels) + k)
        return NaiveBayes._make(
            np.array(x, np.float32) for x in (prior, tables, np.zeros((0, k, k)))
        )

    def start(self) -> np.ndarray:
        return np.full((len(self.repairs) + 1) * len(self.likelihood), UNKNOWN, np.int8)

    def done(self, state: Array) -> Array:
        taken, tests = self._stages(state) != UNKNOWN, len(self.likelihood) - len(self.repairs)
        return jnp.append(taken[taken[:, tests:].sum(), :tests], taken[:, tests:].any(axis=0))

    def belief(self, state: Array) -> tuple[Array, Array]:
        belief, actions = self.prior, jnp.arange(len(self.likelihood))
        for results in self._stages(state):
            told = (results != UNKNOWN) & (results != self.likelihood.shape[1] - 1)
            logs = jnp.log(belief) + jnp.where(
                told[:, None], jnp.log(self.likelihood[actions, results]), 0
            ).sum(axis=0)
            belief = _normalised(jnp.exp(logs - jnp.maximum(logs.max(), -1e30)))
            belief = self._repaired(belief, results != UNKNOWN)
        return belief, jnp.bool(True)

    def outcomes(self, state: Array, action: Array) -> tuple[Array, Array]:
        belief = self._repaired(self.belief(state)[0], jnp.arange(len(self.likelihood)) == action)
        joint = self.likelihood[action] * belief
        return joint.sum(axis=1), _normalised(joint)

    def after(self, state: Array, action: Array, result: Array) -> Array:
        actions = len(self.likelihood)
        stage = (self._stages(state)[:, actions - len(self.repairs) :] != UNKNOWN).sum()
        return jnp.where(
            jnp.arange(len(state)) == stage * actions + action, jnp.int8(result), state
        )

    def _stages(self, state: Array) -> Array:
        return state.reshape(-1, len(self.likelihood))

    def _repaired(self, belief: Array, taken: Array) -> Array:
        for i, change in enumerate(self.repairs, len(taken) - len(self.repairs)):
            belief = jnp.where(taken[i], (belief[:, None] * change).sum(axis=0), belief)
        return belief


def _strength(results: np.ndarray, labels: np.ndarray, classes: int) -> float:
    """The count per class to add: 1, as Laplace did, or more if results say little of the class.

    It is the likeliest under a Dirichlet, for small groups of rows that agree on random tests.
    """
    rng, evidence, s = np.random.default_rng(0), np.zeros(len(STRENGTHS)), np.array(STRENGTHS)
    results, labels = (x[:: -(-len(labels) // 5000)] for x in (results, labels))
    for _ in range(16):
        group = 0 * labels
        for column in results.T[rng.permutation(results.shape[1])]:
            group = np.unique(group * 128 + column, return_inverse=True)[1]
            if group.max() * 6 > len(labels):
                break
        counts, sizes = np.bincount(group * classes + labels)[:, None], np.bincount(group)[:, None]
        evidence += (gammaln(counts + s) - gammaln(s)).sum(axis=0)
        evidence -= (gammaln(sizes + classes * s) - gammaln(classes * s)).sum(axis=0)
    return STRENGTHS[evidence.argmax()]


def _normalised(weights: Array) -> Array:
    return weights / jnp.maximum(weights.sum(axis=-1, keepdims=True), 1e-30)
