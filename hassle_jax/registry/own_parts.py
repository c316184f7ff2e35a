"""Users' parts of HASSLE, behind the interfaces in `learning`. docs/own-parts.md has theirs."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from envs_jax._config.errors import InputError
from envs_jax._config.settings import Settings
from envs_jax._xla.arrays import largest
from envs_jax.interface import Observation, Outcome, Spec
from envs_jax.own.calling import StateTypes, call, explained, key_from, require_methods, scalar
from envs_jax.own.fields import Template
from hassle_jax.common.agent import Metrics
from hassle_jax.learning.aravq import GOAL_HLO
from hassle_jax.learning.attempt import Attempt
from hassle_jax.learning.high_level import AllSubgoals, Choice
from hassle_jax.learning.subgoal_agent import Sizes

INVALID = -1  # as an HLO or an action; `Guarded` then stops the run


@dataclass(frozen=True)
class OwnPart:
    settings: Settings
    learns: np.bool
    template: Template = field(metadata={"static": True})
    sizes: Sizes = field(metadata={"static": True})
    state_types: Any = field(default=None, metadata={"static": True})

    kind: ClassVar[str]
    signatures: ClassVar[dict[str, str]]
    replaces: ClassVar[list[str]]  # settings under "agent."

    @classmethod
    def require(cls, part: Any) -> None:
        require_methods(part, cls.signatures, cls.kind)

    @classmethod
    def build(cls, template: Template, settings: Settings, agent: Any, sizes: Sizes) -> Any:
        """Refuses a state that does not keep its shapes. It computes nothing."""
        part = cls(settings, np.True_, template, sizes)

        def both(part: Self, words: Array, example: tuple[Any, ...]) -> tuple[Any, Any]:
            first = part._call("init", *part._init_arguments(key_from(words)))
            with explained(f"The state from {part._name}.init"):
                first = jax.tree.map(jnp.asarray, first)
            return first, part._call("learn", first, *example)

        first, later = jax.eval_shape(both, part, np.zeros(2, np.uint32), part._example())
        names = f"{part._name}.init", f"{part._name}.learn"
        return replace(part, state_types=StateTypes(first, later, names))

    def frozen(self, greedy: bool = False) -> Self:
        return replace(self, learns=np.False_)

    @property
    def _name(self) -> str:
        return type(self.template.original).__name__

    @property
    def _blank(self) -> Observation:
        s = self.sizes
        return Spec(s.actions, {"": s.features}, s.place_size, tilings=s.tilings).blank()

    def _example(self) -> tuple[Any, ...]:
        """Of what `learn` gets after the state."""
        raise NotImplementedError

    def _init_arguments(self, key: Any) -> tuple[Any, ...]:
        return key, self.sizes

    def _call(self, method: str, *arguments: Any) -> Any:
        return call(self.template.make(self.settings), method, self.signatures[method], *arguments)

    def _init(self, key: Any) -> Any:
        return self.state_types.pack(self._call("init", *self._init_arguments(key)))

    def _learn(self, state: Any, where: ArrayLike, *arguments: Any) -> Any:
        def learn(_: Array, state: Any) -> Any:
            types = self.state_types
            return types.pack(self._call("learn", types.unpack(state), *arguments))

        # This runs at most once. Unlike `cond`, it updates the state in place.
        return lax.fori_loop(
            jnp.int32(0), jnp.int32(jnp.logical_and(self.learns, where)), learn, state
        )

    def _values(self, size: int, state: Any, *arguments: Any) -> Array:
        values = self._call("values", self.state_types.unpack(state), *arguments)
        with explained(what := f"The result of {self._name}.values"):
            values = jnp.asarray(values, jnp.float32)
        if values.shape != (size,):
            raise InputError(f"{what} should have the shape ({size},), but has {values.shape}.")
        return values

    def _whole_number(self, method: str, *arguments: Any) -> Array:
        what = f"The result of {self._name}.{method}"
        return jnp.int32(scalar(self._call(method, *arguments), what, "biu", "one whole number"))


class Allocation(NamedTuple):
    state: Any
    size: Array  # i32[], one more than the highest HLO so far


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class OwnAbstraction(OwnPart):
    kind = "an abstraction"
    signatures: ClassVar = {
        "init": "sizes",
        "learn": "state, observation",
        "classify": "state, observation",
    }
    replaces: ClassVar = ["abstraction", "delta", "metric", "split", "regions"]

    def init(self) -> Allocation:
        return Allocation(self._init(None), jnp.int32(1))

    def classify(
        self, last: Allocation, observation: Observation, at_goal: ArrayLike
    ) -> tuple[Allocation, Array]:
        state = self._learn(last.state, jnp.logical_not(at_goal), observation)
        hlo = self._whole_number("classify", self.state_types.unpack(state), observation)
        hlo = jnp.where((hlo > GOAL_HLO) & (hlo < self.sizes.hlos), hlo, INVALID)
        hlo = jnp.where(at_goal, GOAL_HLO, hlo)
        return Allocation(state, jnp.maximum(last.size, hlo + 1)), hlo

    def _example(self) -> tuple[Any, ...]:
        return (self._blank,)

    def _init_arguments(self, key: Any) -> tuple[Any, ...]:
        return (self.sizes,)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class OwnValues(OwnPart):
    """The value function of an `OwnHighLevel`. It has no context."""

    kind = "a high level"
    signatures: ClassVar = {"init": "key, sizes", "values": "state, hlo", "learn": "state, attempt"}
    replaces: ClassVar = ["high.alpha", "high.gamma", "high.kappa", "initial_high", "lstm"]
    replaces += ["graph", "split"]

    @classmethod
    def build(cls, template: Template, settings: Settings, agent: Any, sizes: Sizes) -> Any:
        return OwnHighLevel(agent.high, super().build(template, settings, agent, sizes), sizes.hlos)

    def init(self, key: Array) -> tuple[Any, None]:
        return self._init(key), None

    def forget(self, context: None) -> None:
        return None

    def forward(self, state: Any, context: None, hlo: Array) -> tuple[None, Array]:
        return None, self._values(self.sizes.hlos, state, hlo)

    def learn(self, state: Any, attempt: Attempt, ended: Array) -> Any:
        return self._learn(state, ended, attempt)

    def _example(self) -> tuple[Any, ...]:
        return (_blank_attempt(),)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class OwnHighLevel(AllSubgoals):
    """It chooses among the user's values as the paper's high level does among its own."""

    function: Any

    def frozen(self, greedy: bool) -> Self:
        return replace(super().frozen(greedy), function=self.function.frozen())

    def learn(
        self, params: Any, choice: Choice, attempt: Attempt, percept: Any, ended: Array
    ) -> Any:
        return self.function.learn(params, attempt, ended)


class Active(NamedTuple):
    state: Any
    observation: Observation


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class OwnSubpolicies(OwnPart):
    kind = "a set of subpolicies"
    signatures: ClassVar = {
        "init": "key, sizes",
        "values": "state, observation, attempt",
        "learn": "state, observation, action, outcome, attempt",
    }
    replaces: ClassVar = ["low.alpha", "low.gamma", "low.kappa", "tiles", "gains", "command_gain"]
    replaces += ["initial_spread", "initial_command", "distance_code"]

    def init(self, key: Array) -> tuple[None, Active]:
        return None, Active(self._init(key), jax.tree.map(jnp.asarray, self._blank))

    def observe(self, active: Active, observation: Observation) -> Active:
        return active._replace(observation=observation)

    def load(self, bank: None, active: Active, attempt: Attempt) -> Active:
        return active

    def values(self, active: Active, attempt: Attempt) -> Array:
        return self._values(self.sizes.actions, active.state, active.observation, attempt)

    def learn(self, active: Active, attempt: Attempt, step: Any) -> tuple[Active, Metrics]:
        seen = active.observation, step.action, step.outcome, attempt
        return Active(self._learn(active.state, True, *seen), step.outcome.observation), {}

    def store(self, active: Active) -> Active:
        return active

    def save(self, bank: None, active: Active, attempt: Attempt) -> None:
        return None

    def _example(self) -> tuple[Any, ...]:
        outcome = Outcome._make([self._blank, np.float32(0), *[np.False_] * 3])
        return self._blank, np.int32(0), outcome, _blank_attempt()


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class OwnExploration(OwnPart):
    """It has no state, so `learns` says whether it explores."""

    kind = "an exploration"
    signatures: ClassVar = {"choose": "values, time, key"}
    replaces: ClassVar = ["low.temperature", "low.heat", "low.cooling_steps"]

    @classmethod
    def build(cls, template: Template, settings: Settings, agent: Any, sizes: Sizes) -> Any:
        return cls(settings, np.True_, template, sizes)

    def frozen(self, greedy: bool = False) -> Self:
        return replace(self, learns=np.bool(not greedy))

    def schedule(self, time: Array) -> Array:
        return time

    def choose(self, values: Array, time: Array, gumbel: Array) -> Array:
        key = key_from(lax.bitcast_convert_type(jnp.stack([gumbel[0], gumbel[-1]]), jnp.uint32))
        action = self._whole_number("choose", values, time, key)
        return jnp.where(self.learns, action, largest(values)[1])

    def metrics(self, values: Array, time: Array) -> Metrics:
        return {}


PARTS: dict[str, type[OwnPart]] = {
    "abstraction": OwnAbstraction,
    "high_level": OwnValues,
    "subpolicies": OwnSubpolicies,
    "exploration": OwnExploration,
}


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Checked:
    """The agent, except that an HLO out of range leads to an action out of range."""

    agent: Any

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "agent"), name)

    def frozen(self, greedy: bool) -> "Checked":
        return Checked(self.agent.frozen(greedy))

    def act(self, carry: Any, noise: Any) -> Array:
        return jnp.where(carry.percept.hlo == INVALID, INVALID, self.agent.act(carry, noise))


def _blank_attempt() -> Attempt:
    return Attempt._make([*np.zeros(5, np.int32), np.float32(0), None])
