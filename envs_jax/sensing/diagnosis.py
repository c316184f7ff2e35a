"""Diagnosis as an MDP. A state is what has been done and seen, as a vector of small integers."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import jax.numpy as jnp
import numpy as np
from jax import Array

from envs_jax.sensing.prices import Price

UNKNOWN = -1  # an action that was not taken
STOP = -1  # in place of an action


class ProbabilityModel(Protocol):
    """Of classes and test results. Results are numbered, and the last stands for no result."""

    def start(self) -> np.ndarray:
        """i8[:], the state in which nothing has been done."""

    def done(self, state: Array) -> Array:
        """bool[actions], the report's M."""

    def belief(self, state: Array) -> tuple[Array, Array]:
        """f32[classes], the report's b, and whether any action could still change it."""

    def outcomes(self, state: Array, action: Array) -> tuple[Array, Array]:
        """f32[results], their probabilities, and f32[results, classes], the belief after each."""

    def after(self, state: Array, action: Array, result: Array) -> Array: ...


class Names(NamedTuple):
    actions: Sequence[str]
    results: Sequence[Sequence[str]]  # by action; none for a repair
    classes: Sequence[str]
    diagnoses: Sequence[str]


class Problem(NamedTuple):
    """Costs are positive, and are minimised."""

    model: ProbabilityModel
    full: Array  # f32[actions]
    discounted: Array  # f32[actions], after another action of its group
    grouped: Array  # bool[actions, actions]
    loss: Array  # f32[classes, diagnoses]

    @staticmethod
    def of(model: ProbabilityModel, prices: Sequence[Price], loss: np.ndarray) -> "Problem":
        full, discounted, group = map(np.array, zip(*prices, strict=True))
        grouped = (group[:, None] == group) & (group != "")
        return Problem._make(
            [model, np.float32(full), np.float32(discounted), grouped, np.float32(loss)]
        )

    def risks(self, belief: Array) -> Array:
        """f32[..., diagnoses], the expected cost of each."""
        return (belief[..., None] * self.loss).sum(axis=-2)

    def view(self, state: Array) -> "View":
        done, (belief, uncertain) = self.model.done(state), self.model.belief(state)
        cost = jnp.where((self.grouped & done).any(axis=1), self.discounted, self.full)
        risks = self.risks(belief)
        useful = uncertain & ~done & (cost < risks.min() - self.loss.min())
        return View(done, belief, cost, useful, risks.min(), jnp.int32(risks.argmin()))


class View(NamedTuple):
    """What a policy sees of a state."""

    done: Any  # bool[actions]
    belief: Any  # f32[classes]
    cost: Any  # f32[actions]
    useful: Any  # bool[actions]; the others cannot repay their cost
    risk: Any  # f32[], of stopping now
    diagnosis: Any  # i32[]
