"""What the runner may know of an agent."""

from typing import Any, Protocol

from jax import Array

from envs_jax.interface import Observation, Outcome
from envs_jax.noise import Sampler


class Agent(Protocol):
    """One seed's learner, as pure functions. It is a pytree, so its numbers can be traced.

    Its state has two parts. `carry` is small, and is all that a step touches. `params` may be
    large, and is touched only between options: runs of steps, such as HASSLE's attempts at a
    subgoal, that end when `learn` says so or the episode ends. The runner calls

        init  (begin_episode  (open  (store  act  learn)+  close)+ )+
    """

    @property
    def option_noise(self) -> Sampler: ...

    @property
    def step_noise(self) -> Sampler:
        """One draw serves both `act` and `learn`."""

    def frozen(self, greedy: bool) -> "Agent":
        """The same agent, not learning and if `greedy` not exploring. Only numbers may differ."""

    def init(self, key: Array) -> tuple[Any, Any]:
        """Returns `(memory, work)`."""

    def begin_episode(self, carry: Any, observation: Observation) -> Any:
        """Returns `carry` after an episode's first observation."""

    def begin_option(self, params: Any, carry: Any, time: Array, noise: Any) -> Any:
        """Returns `carry` for a new option. `time` is the number of steps so far, f32[]."""

    def act(self, carry: Any, noise: Any) -> Array:
        """Returns an action."""

    def learn(self, carry: Any, action: Array, outcome: Outcome, noise: Any) -> tuple[Any, Array]:
        """Returns `carry` after the step, and whether the option has ended."""

    def store(self, carry: Any) -> Any:
        """Returns `carry` with the last step's writes made. Doing it twice must change nothing.

        This lets `carry` hold a large table. `learn` then only reads it and notes what to write,
        so a schedule that discards a step need not copy the table.
        """

    def end_option(self, params: Any, carry: Any, ended: Array) -> Any:
        """Returns `params` after the option, or unchanged if not `ended`.

        Mask the values that are written rather than whole tables: see `envs_jax._xla.arrays.write`.
        """
