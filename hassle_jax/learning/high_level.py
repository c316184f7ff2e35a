"""What the agent needs of its high level, and the paper's: A(start, subgoal), section 2.1."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol, Self

import jax
import jax.numpy as jnp
from jax import Array

from envs_jax._xla.arrays import largest, read
from hassle_jax.learning.advantage import Level, state_value, td_error
from hassle_jax.learning.aravq import GOAL_HLO
from hassle_jax.learning.attempt import Attempt
from hassle_jax.learning.exploration import boltzmann, temperature_at
from hassle_jax.learning.layers import one_hot


class Choice(NamedTuple):
    context: Any  # the high level's view of the episode so far
    values: Array | None  # f32[hlos], A(start, .), if it needs them again
    subgoal: Array  # i32[]


class HighLevel(Protocol):
    @property
    def draws(self) -> int:
        """The number of Gumbel variables in its noise."""

    def frozen(self, greedy: bool) -> "HighLevel": ...

    def init(self, key: Array) -> tuple[Any, Choice]:
        """Returns what it has learned, and a placeholder."""

    def inherit(self, new: Any, old: Any) -> Any:
        """What it knows, with what does not depend on the goal taken from `old`."""

    def forget(self, context: Any) -> Any:
        """The context before an episode."""

    def choose(
        self, params: Any, context: Any, last: Attempt, percept: Any, time: Array, noise: Array
    ) -> Choice:
        """The subgoal for the attempt after `last`."""

    def learn(
        self, params: Any, choice: Choice, attempt: Attempt, percept: Any, ended: Array
    ) -> Any:
        """Returns `params` after the attempt, or unchanged if not `ended`."""


class Update(NamedTuple):
    """The changes that equations 1 and 2 ask for."""

    reached: Array  # i32[], or -1 after a time-out, which `one_hot` turns into zeros
    step: Array  # f32[], equation 1's change to A(start, reached)
    penalty: Array  # f32[hlos], equation 2's changes to A(start, .)
    trace: Array  # f32[], how far earlier choices share in `step`: gamma, or 0 after a detour


class Values(Protocol):
    """A high-level value function. A `context` is its view of the episode so far."""

    def init(self, key: Array) -> tuple[Any, Any]:
        """Returns `(weights, context)`."""

    def forget(self, context: Any) -> Any:
        """The context before an episode."""

    def forward(self, weights: Any, context: Any, hlo: Array) -> tuple[Any, Array]:
        """Returns the context once `hlo` is seen, and A(hlo, .)."""

    def update(self, weights: Any, context: Any, update: Update, ended: Array) -> Any:
        """Returns the weights after the update, or unchanged if not `ended`."""


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class AllSubgoals:
    """The paper's high level, which may choose any other HLO."""

    level: Level
    function: Values
    hlos: int = field(metadata={"static": True})

    @property
    def draws(self) -> int:
        return self.hlos

    def frozen(self, greedy: bool) -> Self:
        return replace(self, level=self.level.frozen(greedy))

    def init(self, key: Array) -> tuple[Any, Choice]:
        weights, context = self.function.init(key)
        return weights, Choice(context, jnp.zeros(self.hlos, jnp.float32), jnp.int32(GOAL_HLO))

    def inherit(self, new: Any, old: Any) -> Any:
        return new

    def forget(self, context: Any) -> Any:
        return self.function.forget(context)

    def choose(
        self, params: Any, context: Any, last: Attempt, percept: Any, time: Array, noise: Array
    ) -> Choice:
        start = last.landing(percept.hlo)
        context, values = self.function.forward(params, context, start)
        options = offered(values, start, percept.abstraction.size)
        options -= state_value(options)  # or rounding would break the first ties unevenly
        return Choice(context, values, boltzmann(options, temperature_at(self.level, time), noise))

    def learn(
        self, params: Any, choice: Choice, attempt: Attempt, percept: Any, ended: Array
    ) -> Any:
        assert choice.values is not None
        landing = attempt.landing(percept.hlo)
        _, ahead = self.function.forward(params, choice.context, landing)
        next_value = state_value(offered(ahead, landing, percept.abstraction.size))
        next_value = jnp.where(landing == GOAL_HLO, 0, next_value)
        change = advantage_update(
            self.level, choice.values, next_value, attempt, percept.abstraction.size
        )
        return self.function.update(params, choice.context, change, ended)


def offered(advantages: Array, start: Array, allocated: Array) -> Array:
    """A(start, .), with -inf for `start` itself and for HLOs that are not allocated yet."""
    hlo = jnp.arange(len(advantages))
    return jnp.where((hlo != start) & (hlo < allocated), advantages, -jnp.inf)


def advantage_update(
    level: Level, now: Array, next_value: Array, attempt: Attempt, allocated: Array
) -> Update:
    """`now` is A(start, .) and `next_value` is V(reached)."""
    reached, subgoal = attempt.seen, attempt.subgoal

    # Equation 1: learn as if the HLO that was reached had been the subgoal.
    value, best = largest(offered(now, attempt.start, allocated))
    step = level.alpha * td_error(level, read(now, reached), value, attempt.reward, next_value)

    # Equation 2: a subgoal that was missed loses value.
    penalty = level.alpha * (0 - read(now, subgoal))

    return Update(
        reached=jnp.where(attempt.moved, reached, -1),
        step=jnp.where(attempt.moved, step, 0),
        penalty=one_hot(subgoal, len(now), jnp.where(attempt.missed, penalty, 0)),
        trace=jnp.where(reached == best, jnp.float32(level.gamma), 0),
    )
