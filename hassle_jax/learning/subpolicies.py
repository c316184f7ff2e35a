"""What a hierarchical agent needs of its low-level policies."""

from typing import Any, Protocol

from jax import Array

from envs_jax.interface import Observation
from hassle_jax.common.agent import Metrics
from hassle_jax.learning.attempt import Attempt


class Subpolicies(Protocol):
    """The `bank` is part of the agent's params, and what is `active` is part of its carry."""

    def frozen(self, greedy: bool) -> "Subpolicies": ...

    def init(self, key: Array) -> tuple[Any, Any]:
        """Returns `(bank, active)`."""

    def observe(self, active: Any, observation: Observation) -> Any:
        """Returns `active` after an episode's first observation."""

    def load(self, bank: Any, active: Any, attempt: Attempt) -> Any:
        """Returns `active` for a new attempt."""

    def values(self, active: Any, attempt: Attempt) -> Array:
        """A(o, .) for the last observation."""

    def learn(self, active: Any, attempt: Attempt, step: Any) -> tuple[Any, Metrics]:
        """`attempt` includes the step. `step` has at least its `action` and its `outcome`."""

    def store(self, active: Any) -> Any:
        """See `Agent.store`."""

    def save(self, bank: Any, active: Any, attempt: Attempt) -> Any:
        """Returns `bank` with what the attempt has learned."""
