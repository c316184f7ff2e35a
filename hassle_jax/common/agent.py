"""What the runner may know of an agent."""

from typing import Any, NamedTuple, Protocol

from jax import Array
from jax.typing import ArrayLike

from envs_jax.interface import Observation, Outcome
from envs_jax.noise import Sampler


class Mean(NamedTuple):
    """One sample of a metric. An interval reports the mean of the samples that count."""

    value: ArrayLike
    counts: ArrayLike = True


Metrics = dict[str, Mean]
"""What an agent reports. Unless a user asks for it, the compiler leaves its computation out."""


class Agent(Protocol):
    """One seed's learner, as pure functions. It is a pytree, so its numbers can be traced.

    An option is a run of steps, such as one of HASSLE's attempts at a subgoal. It ends when `learn`
    says so, or with the episode. The agent's state has two parts. `carry` is small, and is all that
    a step touches. `params` may be large, and is touched only between options. The runner calls

        init  (begin_episode  (begin_option  (store  act  learn)+  end_option)+ )+
    """

    @property
    def option_noise(self) -> Sampler:
        """For `begin_option`."""

    @property
    def step_noise(self) -> Sampler:
        """One draw serves both `act` and `learn`."""

    def frozen(self, greedy: bool) -> "Agent":
        """The same agent, not learning and if `greedy` not exploring. Only numbers may differ."""

    def init(self, key: Array) -> tuple[Any, Any]:
        """Returns `(params, carry)`."""

    def begin_episode(self, carry: Any, observation: Observation) -> Any:
        """Returns `carry` after an episode's first observation."""

    def begin_option(self, params: Any, carry: Any, time: Array, noise: Any) -> Any:
        """Returns `carry` for a new option. `time` is the number of steps so far, f32[]."""

    def act(self, carry: Any, noise: Any) -> Array:
        """Returns an action."""

    def learn(
        self, carry: Any, action: Array, outcome: Outcome, noise: Any
    ) -> tuple[Any, Array, Metrics]:
        """Returns `carry` after the step, whether the option has ended, and the step's metrics."""

    def store(self, carry: Any) -> Any:
        """Returns `carry` with the last step's writes made. Doing it twice must change nothing.

        This lets `carry` hold a large table. `learn` then only reads it and notes what to write,
        so a schedule that discards a step need not copy the table.
        """

    def end_option(self, params: Any, carry: Any, ended: Array) -> tuple[Any, Metrics]:
        """Returns `params` after the option, or unchanged if not `ended`, and the option's metrics.

        Mask the values that are written rather than whole tables, as `_xla.arrays.write` does.
        """
