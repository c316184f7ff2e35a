"""What HASSLE and its descendant `tuned` share: their parts, settings, noise and metrics."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array
from pydantic import Field, field_validator

from envs_jax._config.settings import STATIC, Count
from envs_jax.interface import Observation, Spec
from envs_jax.noise import Sampler, gumbel
from hassle_jax.common.agent import Mean, Metrics
from hassle_jax.learning.advantage import Level
from hassle_jax.learning.aravq import GOAL_HLO
from hassle_jax.learning.capabilities import CapabilitySettings
from hassle_jax.learning.exploration import Exploration
from hassle_jax.learning.high_level import Choice, HighLevel
from hassle_jax.learning.perception import MAX_HLOS, Perception, PerceptionSettings, count_hlos
from hassle_jax.learning.subpolicies import Subpolicies

PLACES_PER_HLO = 128  # an office needs one for about 200
FEWEST_HLOS = 64
ONE_SUBPOLICY = "there is one subpolicy, so the C-values have none to choose"


class Sizes(NamedTuple):
    """What a part of HASSLE needs to know to make its tables."""

    hlos: int  # HLO 0 is the goal
    subpolicies: int
    actions: int
    features: int  # the lengths of an observation's `features`, `place` and `tiles`
    place_size: int
    tilings: int


OwnParts = Mapping[str, Callable[[Sizes], Any]]
"""Makes a user's "abstraction", "high_level", "subpolicies" or "exploration"."""
NO_PARTS: OwnParts = {}


class SubgoalSettings(PerceptionSettings):
    hlos: Annotated[int, STATIC] = Field(
        10, ge=0, le=MAX_HLOS, description="most HLOs, the goal included; 0 fits it to the map"
    )
    high: Level
    capability: CapabilitySettings
    low: Level
    subpolicies: Annotated[int, STATIC] = Field(8, ge=1, le=64, description="number of subpolicies")
    subpolicy_timeout: Count = Field(100, description="most steps in one attempt")

    @field_validator("hlos")
    @classmethod
    def _more_than_the_goal(cls, hlos: int) -> int:
        if hlos == 1:
            raise ValueError("it should be 0, or at least 2")
        return hlos

    def unused(self, spec: Spec) -> dict[str, str]:
        alone = {"capability.temperature": ONE_SUBPOLICY} if self.subpolicies == 1 else {}
        return super().unused(spec) | alone

    def sizes(self, spec: Spec, own: OwnParts, places_per_hlo: int = PLACES_PER_HLO) -> Sizes:
        needed = max(2 ** (spec.places // places_per_hlo).bit_length(), FEWEST_HLOS)
        labels = 0 if "abstraction" in own else self.labels(spec)
        hlos = self.hlos or (labels + 1 if labels else min(needed + 1, MAX_HLOS))
        features = sum(spec.feature_groups.values())
        return Sizes(hlos, self.subpolicies, spec.actions, features, spec.place_size, spec.tilings)


class Params(NamedTuple):
    high: Any
    capabilities: Array  # f32[hlos, hlos, subpolicies]
    subpolicies: Any


class OptionNoise(NamedTuple):
    subgoal: Array  # f32[the high level's draws], Gumbel
    subpolicy: Array  # f32[subpolicies], Gumbel


class StepNoise(NamedTuple):
    action: Array  # f32[actions], Gumbel
    confusion: Array  # i32[]


@dataclass(frozen=True)
class SubgoalAgent:
    """An option of the agent interface is one attempt at a subgoal.

    Each kind has its own carry, which holds at least `percept`, `context`, `attempt` and `active`.
    """

    perception: Perception
    high: HighLevel
    capability: CapabilitySettings
    low: Subpolicies
    exploration: Exploration
    timeout: int  # most steps in one attempt
    sizes: Sizes = field(metadata={"static": True})

    @property
    def option_noise(self) -> Sampler:
        # One array that is split: drawn apart, the cipher is fused into a loop that hangs LLVM.
        n = self.high.draws
        return Sampler(
            n + self.sizes.subpolicies, lambda w: OptionNoise(*jnp.split(gumbel(w), [n]))
        )

    @property
    def step_noise(self) -> Sampler:
        return Sampler(
            self.sizes.actions + 1, lambda w: StepNoise(gumbel(w[1:]), self.perception.draw(w[0]))
        )

    def frozen(self, greedy: bool) -> Self:
        parts = "high", "capability", "low", "exploration"
        still = {name: getattr(self, name).frozen(greedy) for name in parts}
        return replace(self, perception=self.perception.frozen(), **still)

    def inherit(self, new: tuple[Params, Any], old: tuple[Params, Any]) -> tuple[Params, Any]:
        """For another goal. It keeps the HLOs, and all that it knows of the ways between them."""
        (params, carry), (known, used) = new, old
        high = self.high.inherit(params.high, known.high)
        capable = known.capabilities.at[:, GOAL_HLO].set(0)
        carry = carry._replace(percept=used.percept, active=used.active)
        return Params(high, capable, known.subpolicies), carry

    def begin_episode(self, carry: Any, observation: Observation) -> Any:
        percept = self.perception.locate(carry.percept, observation)
        return carry._replace(
            percept=percept,
            context=self.high.forget(carry.context),
            attempt=carry.attempt._replace(seen=percept.hlo),
            active=self.low.observe(carry.active, observation),
        )

    def store(self, carry: Any) -> Any:
        return carry._replace(active=self.low.store(carry.active))

    def _init_parts(self, key: Array) -> tuple[Params, Choice, Any]:
        """Also returns placeholders for the high level's choice and the active subpolicy."""
        bank, active = self.low.init(key)
        high, choice = self.high.init(jax.random.fold_in(key, 2**31))
        hlos, subpolicies = self.sizes[:2]
        return Params(high, jnp.zeros((hlos, hlos, subpolicies), jnp.float32), bank), choice, active

    def _step_metrics(self, carry: Any) -> Metrics:
        values = self.low.values(carry.active, carry.attempt)
        hlos = {"hlos": Mean(count_hlos(carry.percept))}
        return hlos | self.exploration.metrics(values, carry.temperature)

    def _attempt_metrics(self, carry: Any) -> Metrics:
        attempt = carry.attempt
        aimed = attempt.subgoal != attempt.start  # or else it was a search, as `tuned` makes them
        reached = Mean(~attempt.missed, counts=aimed)
        return {"subgoals_reached": reached, "attempt_length": Mean(attempt.duration)}
