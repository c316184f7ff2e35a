"""From observations to perceived high-level observations (HLOs): abstraction, then noise."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Literal, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike
from pydantic import Field

from envs_jax.errors import InputError
from envs_jax.interface import Observation, Outcome, Spec
from envs_jax.noise import mishap
from envs_jax.settings import STATIC, Fraction, Positive, Settings
from hassle_jax.hassle import aravq
from hassle_jax.hassle.aravq import GOAL_HLO

CONFUSION_BITS = 16
NO_CONFUSION = 2**CONFUSION_BITS
MAX_DELTA = 1e15


class PerceptionSettings(Settings):
    abstraction: Annotated[Literal["auto", "aravq"], STATIC] = Field(
        "auto",
        description="auto takes the HLOs from the map's labels if it has any, or else from aravq",
    )
    hlos: Annotated[int, STATIC] = Field(
        10, ge=2, le=256, description="most HLOs, the goal included"
    )
    delta: Annotated[Positive, Field(le=MAX_DELTA)] = Field(
        32.0, description="distance beyond which ARAVQ allocates a new HLO"
    )
    hlo_noise: Fraction = Field(0.05, description="chance of perceiving a random HLO")
    hlo_noise_mode: Annotated[Literal["on_change", "every_step"], STATIC] = Field(
        "on_change", description="when that chance is drawn: as the true HLO changes, or always"
    )


class Percept(NamedTuple):
    codebook: aravq.Codebook  # with labels, only its size is used
    hlo: Array  # i32[], the true HLO

    @property
    def allocated(self) -> Array:
        return self.codebook.size


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Perception:
    settings: PerceptionSettings
    place_size: int = field(metadata={"static": True})
    labels: int = field(metadata={"static": True})  # 0 leaves the HLOs to ARAVQ

    @classmethod
    def build(cls, settings: PerceptionSettings, spec: Spec) -> Self:
        labels = spec.labels if settings.abstraction == "auto" else 0
        if labels >= settings.hlos:
            raise InputError(
                f"The map has labels up to {labels}. Set agent.hlos to {labels + 1} or more."
            )
        own = {name: getattr(settings, name) for name in PerceptionSettings.model_fields}
        return cls(PerceptionSettings(**own), spec.place_size, labels)

    def frozen(self) -> Self:
        """It allocates no more HLOs."""
        return replace(self, settings=self.settings.model_copy(update={"delta": MAX_DELTA}))

    def init(self) -> Percept:
        codebook = aravq.init(self.settings.hlos, self.place_size)
        return Percept(codebook._replace(size=jnp.int32(1 + self.labels)), jnp.int32(GOAL_HLO))

    def draw(self, word: Array) -> Array:
        """The noise of one step: picks the HLO that is perceived, or is NO_CONFUSION."""
        return mishap(word, self.settings.hlo_noise, NO_CONFUSION)

    def locate(
        self, last: Percept, observation: Observation, at_goal: ArrayLike = False
    ) -> Percept:
        """Finds the true HLO."""
        if self.labels:
            return last._replace(hlo=jnp.where(at_goal, GOAL_HLO, observation.label))
        return Percept(
            *aravq.classify(last.codebook, observation.place, self.settings.delta, at_goal)
        )

    def perceive(self, last: Percept, outcome: Outcome, confusion: Array) -> tuple[Percept, Array]:
        """Also returns the HLO that is seen: with a small chance, any but the goal's."""
        now = self.locate(last, outcome.observation, outcome.terminated)
        confused = (confusion < NO_CONFUSION) & (now.hlo != GOAL_HLO)
        if self.settings.hlo_noise_mode == "on_change":
            confused &= now.hlo != last.hlo
        other = 1 + (confusion * (now.allocated - 1) >> CONFUSION_BITS)
        return now, jnp.where(confused, other, now.hlo)
