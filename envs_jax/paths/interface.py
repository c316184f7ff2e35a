"""What batch value fitting may know of a problem."""

from typing import Any, NamedTuple, Protocol

from jax import Array


class Options(NamedTuple):
    """What each action of a state would lead to."""

    features: Array  # f32[features, actions], of the next state
    reward: Array  # f32[actions]
    ends: Array  # bool[actions], nothing is earned afterwards
    allowed: Array  # bool[actions]; none is once the episode is over


class Problem(Protocol):
    """A deterministic task, as a pytree. A state is a pytree of 32-bit arrays."""

    @property
    def horizon(self) -> int:
        """An episode is cut off after this many steps."""

    @property
    def starts(self) -> int:
        """How many first states there are."""

    def start(self, number: Array) -> Any: ...

    def options(self, state: Any) -> Options: ...

    def step(self, state: Any, action: Array) -> Any: ...

    def payoff(self, state: Any) -> Array:
        """f32[], a further reward for ending there, which `options` need not foresee."""
