"""From observations to perceived high-level observations (HLOs): abstraction, then noise."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal, NamedTuple, Protocol, Self

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike
from pydantic import Field

from envs_jax._config.errors import InputError
from envs_jax._config.settings import STATIC, Fraction, Positive, Settings
from envs_jax.interface import Observation, Outcome, Spec
from envs_jax.noise import mishap
from hassle_jax.common.naming import stored_as
from hassle_jax.learning.aravq import GOAL_HLO, MAX_DELTA, Aravq, Codebook

CONFUSION_BITS = 16
NO_CONFUSION = 2**CONFUSION_BITS
MAX_HLOS = 1024


class Abstraction(Protocol):
    """Maps observations to HLOs. Its state has `size`: the HLOs so far, the goal included."""

    def frozen(self) -> "Abstraction":
        """It allocates no more HLOs."""

    def init(self) -> Any: ...

    def classify(
        self, state: Any, observation: Observation, at_goal: ArrayLike
    ) -> tuple[Any, Array]:
        """Returns the new state and the HLO."""


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Labels:
    """The `Abstraction` of a world that labels its own regions."""

    count: int = field(metadata={"static": True})
    shape: tuple[int, int] = field(metadata={"static": True})  # as in `Aravq`

    def frozen(self) -> Self:
        return self

    def init(self) -> Codebook:
        return Codebook.init(*self.shape)._replace(size=jnp.int32(1 + self.count))

    def classify(
        self, state: Codebook, observation: Observation, at_goal: ArrayLike
    ) -> tuple[Codebook, Array]:
        return state, jnp.where(at_goal, GOAL_HLO, observation.label)


class PerceptionSettings(Settings):
    abstraction: Annotated[Literal["auto", "aravq"], STATIC] = Field(
        "auto",
        description="auto takes the world's labels if it has any, or else regions or aravq",
    )
    hlos: Annotated[int, STATIC] = Field(
        10, ge=2, le=MAX_HLOS, description="most HLOs, the goal included"
    )
    delta: Annotated[Positive, Field(le=MAX_DELTA)] = Field(
        32.0, description="distance beyond which ARAVQ allocates a new HLO"
    )
    hlo_noise: Fraction = Field(0.05, description="probability of perceiving a random HLO")
    hlo_noise_mode: Annotated[Literal["on_change", "until_change", "every_step"], STATIC] = Field(
        "on_change",
        description="it is drawn as the true HLO changes and lasts one step, or lasts until the "
        "next change, or is drawn at every step",
    )

    def labels(self, spec: Spec) -> int:
        """The number of fixed HLOs; 0 leaves them to ARAVQ."""
        return spec.labels if self.abstraction == "auto" else 0

    def unused(self, spec: Spec) -> dict[str, str]:
        found = super().unused(spec)
        if self.labels(spec):
            found["delta"] = "this world's labels are the HLOs"
        if not spec.labels:
            found["abstraction"] = "this world has no labels, so ARAVQ finds the HLOs anyway"
        if self.hlo_noise == 0:
            found["hlo_noise_mode"] = "agent.hlo_noise is 0"
        return found

    def build_abstraction(self, spec: Spec, hlos: int) -> Abstraction:
        if (labels := self.labels(spec)) >= hlos:
            raise InputError(
                f"The map has labels up to {labels}. Set agent.hlos to {labels + 1} or more."
            )
        shape = hlos, spec.place_size
        return Labels(labels, shape) if labels else Aravq(self.delta, shape)


@stored_as(abstraction="codebook", seen="sighted")
class Percept(NamedTuple):
    abstraction: Any  # its state
    hlo: Array  # i32[], the true HLO
    seen: Array | None = None  # i32[], the HLO with its noise, if that lasts


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Perception:
    abstraction: Any  # an `Abstraction`
    hlo_noise: float
    noise_mode: str = field(metadata={"static": True})

    def frozen(self) -> Self:
        return replace(self, abstraction=self.abstraction.frozen())

    def init(self) -> Any:
        goal = jnp.int32(GOAL_HLO)
        return Percept(self.abstraction.init(), goal, goal if self.noise_lasts else None)

    @property
    def noise_lasts(self) -> bool:
        return self.noise_mode == "until_change"

    def draw(self, word: Array) -> Array:
        """The noise of one step: picks the HLO that is perceived, or is NO_CONFUSION."""
        return mishap(word, self.hlo_noise, NO_CONFUSION)

    def locate(self, last: Any, observation: Observation, at_goal: ArrayLike = False) -> Any:
        """Finds the true HLO, and sees it without noise."""
        now = self._classify(last, observation, at_goal)
        return now._replace(seen=now.hlo) if self.noise_lasts else now

    def perceive(self, last: Any, outcome: Outcome, confusion: Array) -> tuple[Any, Array]:
        """Also returns the HLO that is seen: with a small probability, any but the goal's."""
        now = self._after_step(last, outcome)
        confused = (confusion < NO_CONFUSION) & (now.hlo != GOAL_HLO)
        if self.noise_mode != "every_step":
            confused &= now.hlo != last.hlo
        other = 1 + (confusion * (now.abstraction.size - 1) >> CONFUSION_BITS)
        seen = jnp.where(confused, other, now.hlo)
        if self.noise_lasts:
            seen = jnp.where(now.hlo == last.hlo, last.seen, seen)
        return now if now.seen is None else now._replace(seen=seen), seen

    def _classify(self, last: Any, observation: Observation, at_goal: ArrayLike) -> Any:
        state, hlo = self.abstraction.classify(last.abstraction, observation, at_goal)
        return last._replace(abstraction=state, hlo=hlo)

    def _after_step(self, last: Any, outcome: Outcome) -> Any:
        return self._classify(last, outcome.observation, outcome.terminated)


def count_hlos(percept: Any) -> Array:
    """Those allocated so far, without the goal's."""
    return percept.abstraction.size - 1


def hlo_counts(carry: Any) -> Array | None:
    """The same for any agent's carry, or None if it perceives no HLOs."""
    percept = getattr(carry, "percept", None)
    return count_hlos(percept) if hasattr(percept, "abstraction") else None
