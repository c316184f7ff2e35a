"""The MAXQ agent. Every step is an option: `begin_option` chooses, and `end_option` learns."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from envs_jax._xla.arrays import read
from envs_jax.finite.variables import strides
from envs_jax.interface import Observation, Outcome
from envs_jax.noise import NO_NOISE, Sampler, gumbel
from hassle_jax.common.agent import Mean, Metrics
from hassle_jax.maxq import learning, sweeping
from hassle_jax.maxq.hierarchy import NEED, VISITS, Hierarchy
from hassle_jax.maxq.layout import ZERO
from hassle_jax.maxq.learning import Step, Trail
from hassle_jax.maxq.settings import MaxqSettings
from hassle_jax.maxq.stack import Stack
from hassle_jax.maxq.sweeping import Model

NO_ACTION = -1


class Params(NamedTuple):
    table: Array  # f32[cells, 4]
    cooled: Array  # f32[tasks as written], the factor on each one's temperature
    episodes: Array  # f32[], that terminated
    trail: Trail | None
    model: Model | None


class Carry(NamedTuple):
    stack: Stack
    step: Step
    level: Array  # i32[], of the task that chooses next
    patience: Array  # i32[], steps until the root chooses anew; below 0, never
    known: Array  # bool[], the observation is one of the graph's states
    gumbel: Array  # f32[depth * slots], for that choice


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Maxq:
    settings: MaxqSettings
    hierarchy: Hierarchy

    @property
    def option_noise(self) -> Sampler:
        return NO_NOISE

    @property
    def step_noise(self) -> Sampler:
        """For the choice after the step, since a step's noise is drawn in bulk."""
        return Sampler(len(self.hierarchy.levels) * self.hierarchy.child.shape[-1], gumbel)

    def frozen(self, greedy: bool) -> Self:
        return replace(self, settings=self.settings.frozen(greedy))

    def init(self, key: Array) -> tuple[Params, Carry]:
        s, h, zero, no = self.settings, self.hierarchy, jnp.int32(0), jnp.bool(False)
        cell, column = jnp.indices((h.cells, VISITS + 1))
        params = Params(
            jnp.where((cell != ZERO) & (column < NEED), jnp.float32(s.initial_value), 0),
            jnp.ones(len(h.names), jnp.float32),
            jnp.float32(0),
            None if s.model.on else Trail(jnp.zeros(s.trail, jnp.int32), zero),
            Model.init(len(h.child), s.model.room) if s.model.on else None,
        )
        step = Step(zero, zero, jnp.float32(0), no, jnp.ones(len(h.levels) + 1, bool))
        return params, Carry(Stack.init(h), step, zero, zero, ~no, self.step_noise.sample(key))

    def begin_episode(self, carry: Carry, observation: Observation) -> Carry:
        state, known = self._number(observation)
        return carry._replace(
            step=carry.step._replace(after=state), level=jnp.int32(0), known=known
        )

    def begin_option(self, params: Params, carry: Carry, time: Array, noise: None) -> Carry:
        s, h, state = self.settings, self.hierarchy, carry.step.after
        task = read(carry.stack.node, carry.level) - h.leaves
        q = lax.cond(
            h.is_low(task),
            lambda: jnp.repeat(h.evaluate_low(params.table, state, task).q, len(h.kind), axis=0),
            lambda: h.evaluate(params.table, state).q,
        )
        stack = carry.stack.descend(
            h,
            carry.level,
            state,
            q,
            s.cooled(params.cooled),
            carry.gumbel.reshape(len(h.levels), -1),
        )
        limit = jnp.maximum(s.interrupt_after - s.interrupt_shrink * params.episodes, 1)
        limit = jnp.where(s.interrupt_after > 0, limit.astype(jnp.int32), -1)
        return carry._replace(
            stack=stack, patience=jnp.where(carry.level == 0, limit, carry.patience)
        )

    def act(self, carry: Carry, noise: Array) -> Array:
        leaf = carry.stack.node[-1]
        action = read(self.hierarchy.action, jnp.maximum(leaf, 0))
        return jnp.where(carry.known & (leaf >= 0), action, NO_ACTION)

    def learn(
        self, carry: Carry, action: Array, outcome: Outcome, noise: Array
    ) -> tuple[Carry, Array, Metrics]:
        """Finds out which tasks have finished."""
        h, stack = self.hierarchy, carry.stack._replace(steps=carry.stack.steps + 1)
        after, known = self._number(outcome.observation)
        step = Step(
            carry.step.after, after, outcome.reward, outcome.terminated, stack.done(h, after)
        )
        # The end of an episode finishes all tasks, but running dry interrupts all below the root.
        ends = outcome.terminated & (~learning.ran_dry(h, step) | (stack.node == h.root))
        step = step._replace(finished=step.finished | ends)
        patience = carry.patience - (carry.patience > 0)
        level = jnp.where(patience == 0, 0, jnp.maximum(step.highest - 1, 0))
        metrics = {"subtask_length": Mean(stack.steps[0], counts=step.highest <= 1)}
        return Carry(stack, step, level, patience, known, noise), jnp.bool(True), metrics

    def store(self, carry: Carry) -> Carry:
        return carry

    def end_option(self, params: Params, carry: Carry, ended: Array) -> tuple[Params, Metrics]:
        s, h, stack, step = self.settings, self.hierarchy, carry.stack, carry.step
        learns, leaf = ended & (s.alpha > 0), jnp.maximum(stack.node[-1], 0)
        table, error = learning.learn_leaf(s, h, params.table, leaf, step, learns)
        trail = model = None
        if params.trail:
            trail = params.trail.add(step.state, learns)
            table = learning.learn_completions(s, h, table, trail, stack, step, learns)
        if params.model:
            table, model = sweeping.sweep(
                s, h, table, params.model.observe(h, leaf, step, learns), learns
            )
        cooled = jnp.where(learns, params.cooled * self._cooling(stack, step), params.cooled)
        episodes = params.episodes + (learns & step.terminated)
        return Params(table, cooled, episodes, trail, model), {"td_error": Mean(jnp.abs(error))}

    def _cooling(self, stack: Stack, step: Step) -> Array:
        """A task cools each time that it ends in a goal."""
        s, h = self.settings, self.hierarchy
        own = jnp.stack([s.cooling_of[name.lower()] for name in h.names])
        kinds = jnp.zeros(len(h.names), bool)
        for node, finished in zip(stack.node[:-1], step.finished, strict=False):
            task = jnp.maximum(node - h.leaves, 0)
            scored = finished & (node >= h.leaves) & read(h.goal, step.after, task)
            kinds |= scored & (jnp.arange(len(h.names)) == read(h.kind, task))
        return jnp.where(kinds, jnp.where(own > 0, own, s.cooling), 1)

    def _number(self, observation: Observation) -> tuple[Array, Array]:
        sizes, values = self.hierarchy.sizes, observation.place.astype(jnp.int32)
        known = ((values >= 0) & (values < np.array(sizes, np.int32))).all()
        number = (values * strides(dict(enumerate(sizes)))).sum(dtype=jnp.int32)  # type: ignore[arg-type]
        return jnp.where(known, number, 0), known
