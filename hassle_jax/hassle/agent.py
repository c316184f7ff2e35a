"""HASSLE: Hierarchical Assignment of Subgoals to Subpolicies LEarning."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array

from envs_jax._xla.arrays import read
from envs_jax.interface import Observation, Outcome, Spec
from envs_jax.noise import Sampler, gumbel
from hassle_jax.common.naming import stored_as
from hassle_jax.hassle import parts
from hassle_jax.hassle.settings import HassleSettings
from hassle_jax.hassle.subpolicies import Step, Subpolicies
from hassle_jax.hassle_tuned.rewards import RewardScale
from hassle_jax.hassle_tuned.search import Walk
from hassle_jax.learning import capabilities
from hassle_jax.learning.advantage import state_value
from hassle_jax.learning.aravq import GOAL_HLO
from hassle_jax.learning.attempt import Attempt
from hassle_jax.learning.exploration import boltzmann, temperature_at
from hassle_jax.learning.high_level import Choice, HighLevel
from hassle_jax.learning.perception import Percept, Perception, confirmed


class Params(NamedTuple):
    high: Any
    capabilities: Array  # f32[hlos, hlos, subpolicies]
    subpolicies: Any


@stored_as(scale="gauge")
class Carry(NamedTuple):
    """A mechanism that is switched off holds None."""

    percept: Percept
    context: Any  # the high level's
    values: Array | None  # likewise
    attempt: Attempt
    active: Any  # the attempt's subpolicy
    temperature: Array  # f32[], the low level's during this attempt
    walk: Walk | None
    scale: RewardScale | None


class OptionNoise(NamedTuple):
    subgoal: Array  # f32[the high level's draws], Gumbel
    subpolicy: Array  # f32[subpolicies], Gumbel


class StepNoise(NamedTuple):
    action: Array  # f32[actions], Gumbel
    confusion: Array  # i32[]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Hassle:
    """The agent. An option of the agent interface is one attempt at a subgoal."""

    settings: HassleSettings
    perception: Perception
    high: HighLevel
    low: Subpolicies
    actions: int = field(metadata={"static": True})

    @classmethod
    def build(cls, s: HassleSettings, spec: Spec) -> Self:
        s = parts.fit(s, spec)
        return cls(
            s, parts.perception(s, spec), parts.high(s, spec), parts.low(s, spec), spec.actions
        )

    @property
    def option_noise(self) -> Sampler:
        # One array that is split: drawn apart, the cipher is fused into a loop that hangs LLVM.
        n = self.high.draws
        return Sampler(
            n + self.settings.subpolicies, lambda w: OptionNoise(*jnp.split(gumbel(w), [n]))
        )

    @property
    def step_noise(self) -> Sampler:
        return Sampler(
            self.actions + 1, lambda w: StepNoise(gumbel(w[1:]), self.perception.draw(w[0]))
        )

    def frozen(self, greedy: bool) -> Self:
        s = self.settings
        s = s.model_copy(
            update={"capability": s.capability.frozen(greedy), "low": s.low.frozen(greedy)}
        )
        high, low = self.high.frozen(greedy), self.low.frozen(greedy)
        return replace(self, settings=s, perception=self.perception.frozen(), high=high, low=low)

    def init(self, key: Array) -> tuple[Params, Carry]:
        s = self.settings
        bank, active = self.low.init(key)
        high, choice = self.high.init(jax.random.fold_in(key, 2**31))
        params = Params(high, jnp.zeros((s.hlos, s.hlos, s.subpolicies), jnp.float32), bank)
        return params, Carry(
            self.perception.init(),
            choice.context,
            choice.values,
            Attempt.begin(choice.subgoal, choice.subgoal, jnp.int32(0), timed=s.graph.on),
            active,
            jnp.float32(0),
            Walk.init() if s.search.on else None,
            RewardScale.init() if s.any_reward else None,
        )

    def inherit(self, new: tuple[Params, Carry], old: tuple[Params, Carry]) -> tuple[Params, Carry]:
        """For another goal. It keeps the HLOs, and all that it knows of the ways between them."""
        (params, carry), (known, used) = new, old
        high = self.high.inherit(params.high, known.high)
        capable = known.capabilities.at[:, GOAL_HLO].set(0)
        carry = carry._replace(percept=used.percept, active=used.active, scale=used.scale)
        return Params(high, capable, known.subpolicies), carry

    def begin_episode(self, carry: Carry, observation: Observation) -> Carry:
        percept = self.perception.locate(carry.percept, observation)
        return carry._replace(
            percept=percept,
            context=self.high.forget(carry.context),
            attempt=carry.attempt._replace(seen=percept.hlo),
            active=self.low.observe(carry.active, observation),
        )

    def begin_option(self, params: Params, carry: Carry, time: Array, noise: OptionNoise) -> Carry:
        """The high level picks a subgoal, and the C-values pick a subpolicy to reach it."""
        s, percept, start = self.settings, carry.percept, carry.percept.landing(carry.attempt)
        choice = self.high.choose(
            params.high, carry.context, carry.attempt, percept, time, noise.subgoal
        )
        capable = read(params.capabilities, start, choice.subgoal)
        subpolicy = boltzmann(capable, s.capability.temperature, noise.subpolicy)
        attempt = Attempt.begin(start, choice.subgoal, subpolicy, timed=s.graph.on)
        return Carry(
            percept._replace(radius=choice.radius),
            choice.context,
            choice.values,
            attempt,
            self.low.check_out(params.subpolicies, carry.active, attempt),
            temperature_at(s.low, time),
            carry.walk and carry.walk._replace(on=state_value(capable) == 0),
            carry.scale,
        )

    def act(self, carry: Carry, noise: StepNoise) -> Array:
        values = self.low.values(carry.active, carry.attempt)
        if carry.walk:
            return carry.walk.act(self.settings.search, values, carry.temperature, noise.action)
        return boltzmann(values, carry.temperature, noise.action)

    def learn(
        self, carry: Carry, action: Array, outcome: Outcome, noise: StepNoise
    ) -> tuple[Carry, Array]:
        """Perceives the new HLO and trains the active subpolicy."""
        s, walk, scale, reward = self.settings, carry.walk, carry.scale, outcome.reward
        percept, seen = self.perception.perceive(carry.percept, outcome, noise.confusion)
        if s.confirm:
            seen = confirmed(seen, carry.percept, carry.attempt)
        if scale:
            scale, reward = scale.read(reward, outcome.terminated, s.graph.step_gamma)
            seen = jnp.where(scale.stands_out(reward), GOAL_HLO, seen)
        if walk:
            walk = walk.after_step(action, jnp.any(percept.place != carry.percept.place))
        # Only the graph's temperature and first values suit rewards of any size.
        paid = scale.rescaled(reward) if scale and not s.graph.on else reward
        attempt = carry.attempt.after_step(seen, paid, s.graph.step_gamma)
        ended = attempt.moved | (attempt.duration >= s.subpolicy_timeout)
        harm = scale.harm(reward) if scale else jnp.float32(0)
        searching = walk.on if walk else jnp.bool(False)
        step = Step(action, outcome.observation, harm, searching, ended | outcome.truncated)
        active = self.low.learn(carry.active, attempt, step)
        carry = carry._replace(percept=percept, attempt=attempt, active=active)
        return carry._replace(walk=walk, scale=scale), ended

    def store(self, carry: Carry) -> Carry:
        return carry._replace(percept=carry.percept.stored(), active=self.low.store(carry.active))

    def end_option(self, params: Params, carry: Carry, ended: Array) -> Params:
        """The high level and the C-values learn from the attempt."""
        attempt = carry.attempt
        choice = Choice(carry.context, carry.values, attempt.subgoal)
        return Params(
            self.high.learn(params.high, choice, attempt, carry.percept, ended),
            capabilities.learn(self.settings.capability, params.capabilities, attempt, ended),
            self.low.check_in(params.subpolicies, carry.active, attempt),
        )
