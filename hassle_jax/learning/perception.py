"""From observations to perceived high-level observations (HLOs): abstraction, then noise."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Literal, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike
from pydantic import Field

from envs_jax._config.errors import InputError
from envs_jax._config.settings import STATIC, Fraction, Positive, Settings
from envs_jax.interface import Observation, Outcome, Spec
from envs_jax.noise import mishap
from hassle_jax.hassle_tuned.metric import Metric
from hassle_jax.hassle_tuned.regions import Regions
from hassle_jax.learning import aravq
from hassle_jax.learning.aravq import GOAL_HLO
from hassle_jax.learning.attempt import Attempt

CONFUSION_BITS = 16
NO_CONFUSION = 2**CONFUSION_BITS
MAX_DELTA = 1e15
MAX_HLOS = 1024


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


class Additions(NamedTuple):
    """What a percept holds beyond the paper's."""

    place: bool = False
    metric: bool = False
    split: bool = False
    confirm: bool = False
    regions: int = 0  # the places that they need room for


class Percept(NamedTuple):
    codebook: aravq.Book | Regions  # with labels, only its size is used
    hlo: Array  # i32[], the true HLO
    place: Array | None = None  # f32[place_size], rounded
    metric: Metric | None = None
    radius: Array | None = None  # f32[], factor on delta for the next place; below 1 it splits
    sighted: Array | None = None  # i32[], the HLO with its noise

    @property
    def allocated(self) -> Array:
        return self.codebook.size

    def stored(self) -> "Percept":
        """See `Agent.store`."""
        book = self.codebook
        return self._replace(codebook=book.store()) if isinstance(book, Regions) else self

    def landing(self, attempt: Attempt) -> Array:
        """Where an attempt has left the agent. That is the goal HLO only if the episode is over.

        After a reward within an episode it is the HLO without noise, as at an episode's start.
        """
        return jnp.where(attempt.seen == GOAL_HLO, self.hlo, attempt.seen)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Perception:
    settings: PerceptionSettings
    place_size: int = field(metadata={"static": True})
    labels: int = field(metadata={"static": True})
    additions: Additions = field(metadata={"static": True})
    region_radius: int | None = None

    @classmethod
    def build(cls, s: PerceptionSettings, spec: Spec, additions: Additions | None = None) -> Self:
        if (labels := s.labels(spec)) >= s.hlos:
            raise InputError(
                f"The map has labels up to {labels}. Set agent.hlos to {labels + 1} or more."
            )
        own = {name: getattr(s, name) for name in PerceptionSettings.model_fields}
        return cls(PerceptionSettings(**own), spec.place_size, labels, additions or Additions())

    def frozen(self) -> Self:
        """It allocates no more HLOs."""
        return replace(self, settings=self.settings.model_copy(update={"delta": MAX_DELTA}))

    def init(self) -> Percept:
        has, goal = self.additions, jnp.int32(GOAL_HLO)
        book = aravq.WideCodebook if has.metric else aravq.Codebook
        models = book.init(self.settings.hlos, self.place_size)
        models = models._replace(size=jnp.int32(1 + self.labels))
        return Percept(
            Regions.init(has.regions) if has.regions else models,
            goal,
            jnp.zeros(self.place_size, jnp.float32) if has.place else None,
            Metric.init(self.place_size) if has.metric else None,
            jnp.float32(1) if has.split else None,
            goal if has.confirm or self._lasts else None,
        )

    def draw(self, word: Array) -> Array:
        """The noise of one step: picks the HLO that is perceived, or is NO_CONFUSION."""
        return mishap(word, self.settings.hlo_noise, NO_CONFUSION)

    def locate(
        self, last: Percept, observation: Observation, at_goal: ArrayLike = False
    ) -> Percept:
        """Finds the true HLO, and sees it without noise. Regions grow only in `perceive`."""
        now = self._classify(last, observation, at_goal)
        return now._replace(sighted=now.hlo) if self._lasts else now

    @property
    def _lasts(self) -> bool:
        return self.settings.hlo_noise_mode == "until_change"

    def _classify(self, last: Percept, observation: Observation, at_goal: ArrayLike) -> Percept:
        place, delta = observation.place, jnp.float32(self.settings.delta)
        now = last if last.place is None else last._replace(place=jnp.round(place))
        if self.labels:
            return now._replace(hlo=jnp.where(at_goal, GOAL_HLO, observation.label))
        if isinstance(last.codebook, Regions):
            regions, hlo = last.codebook.start(place)
            return now._replace(codebook=regions, hlo=jnp.where(at_goal, GOAL_HLO, hlo))
        if last.radius is not None:
            delta, now = delta * last.radius, now._replace(radius=jnp.float32(1))
        if now.metric and now.place is not None:
            place, delta = now.metric.embed(now.place), jnp.where(now.metric.ready, delta, jnp.inf)
        codebook, hlo = aravq.classify(last.codebook, place, delta, at_goal)
        return now._replace(codebook=codebook, hlo=hlo)

    def perceive(self, last: Percept, outcome: Outcome, confusion: Array) -> tuple[Percept, Array]:
        """Also returns the HLO that is seen: with a small probability, any but the goal's."""
        now = self._follow(last, outcome)
        confused = (confusion < NO_CONFUSION) & (now.hlo != GOAL_HLO)
        if self.settings.hlo_noise_mode != "every_step":
            confused &= now.hlo != last.hlo
        other = 1 + (confusion * (now.allocated - 1) >> CONFUSION_BITS)
        seen = jnp.where(confused, other, now.hlo)
        if self._lasts and last.sighted is not None:
            seen = jnp.where(now.hlo == last.hlo, last.sighted, seen)
        if now.metric and now.place is not None and last.place is not None:
            now = now._replace(metric=now.metric.learn(now.place - last.place))
        return now if now.sighted is None else now._replace(sighted=seen), seen

    def _follow(self, last: Percept, outcome: Outcome) -> Percept:
        if self.region_radius is None or not isinstance(last.codebook, Regions):
            return self.locate(last, outcome.observation, outcome.terminated)
        s, place = self.settings, jnp.round(outcome.observation.place)
        grows = jnp.any(place != last.place) & ~outcome.terminated & (s.delta < MAX_DELTA)
        regions, hlo = last.codebook.enter(place, last.hlo, self.region_radius, s.hlos, grows)
        hlo = jnp.where(outcome.terminated, GOAL_HLO, hlo)
        return last._replace(codebook=regions, hlo=hlo, place=place)


def confirmed(seen: Array, last: Percept, attempt: Attempt) -> Array:
    """The HLO to believe in. One that was not expected must be seen twice in a row."""
    expected = (seen == attempt.subgoal) | (seen == GOAL_HLO)
    return jnp.where(expected | (seen == last.sighted), seen, attempt.start)
