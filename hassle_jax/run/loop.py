"""The agent-environment loop of one seed, in the pieces that both schedules are made of."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from envs_jax._config.errors import InputError
from envs_jax._xla.arrays import select
from envs_jax.interface import Environment
from envs_jax.noise import Sampler
from hassle_jax.common.agent import Agent, Metrics
from hassle_jax.common.curves import is_metric_name
from hassle_jax.common.naming import stored_as
from hassle_jax.run.randomness import OPTION, RESET, STEP, Clock, init_key

Totals = tuple[tuple[Array, Array], ...]  # for each metric, the sum and the number of its samples


class Sums(NamedTuple):
    """Totals over a segment of steps. Lengths and returns are of the episodes that ended in it."""

    episodes: Array  # i32[]
    goals: Array  # i32[]
    lengths: Array  # u32[]
    returns: Array  # f32[]
    reward: Array  # f32[]
    metrics: Totals


@stored_as(carry="work", option_over="stretch_over")
class StepState(NamedTuple):
    """All that a step touches."""

    world: Any
    carry: Any
    offset: Array  # i32[], steps taken in the current page
    reward: Array  # f32[], since the last `end_option`
    option_over: Array  # bool[]
    episode_over: Array  # bool[]
    at_goal: Array  # bool[], since the last `end_option`

    def may_step(self, end: Array) -> Array:
        """A goal must be booked first. That does not end the option: the agent is not told."""
        return ~(self.option_over | self.at_goal) & (self.offset < end)


@stored_as(params="memory", current="live")
class State(NamedTuple):
    params: Any
    current: StepState
    length: Array  # u32[], of the episode so far
    episode_return: Array  # f32[], so far

    def at(self, offset: Array) -> "State":
        return self._replace(current=self.current._replace(offset=offset))

    def with_agent(self, params: Any, carry: Any) -> "State":
        return self._replace(params=params, current=self.current._replace(carry=carry))

    def restarted(self) -> "State":
        """The same agent before a new episode. It works on NumPy batches too."""
        yes = self.current.episode_over | True
        current = self.current._replace(option_over=yes, episode_over=yes)
        return State(self.params, current, 0 * self.length, 0 * self.episode_return)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Loop:
    """A schedule repeats `reset` if the episode is over, `begin_option`, steps and `end_option`.

    Each `step` needs a `store` before it. A schedule steps only while `may_step`. It may call
    `end_option` and `begin_option` in the middle of an option, and the agent does not notice.
    """

    env: Environment
    agent: Agent
    metrics: tuple[str, ...] = field(default=(), metadata={"static": True})  # those to add up

    def frozen(self, greedy: bool) -> "Loop":
        return replace(self, agent=self.agent.frozen(greedy))

    def metric_names(self) -> tuple[str, ...]:
        """Of all that the agent reports."""

        def report(seed: Array) -> Metrics:
            state, noise = self.init(seed), self.noise_at(Clock(seed, seed), jnp.int32(0))
            carry = state.current.carry
            _, of_step = self._interact(state.current, noise)
            return of_step | self.agent.end_option(state.params, carry, jnp.bool(True))[1]

        names = tuple(jax.eval_shape(report, jnp.uint32(0)))
        if not names:
            raise InputError("This agent reports no metrics. Give it a `metrics` method.")
        for name in names:
            if not is_metric_name(name):
                raise InputError(
                    f"{name!r} cannot name a metric. Take a Python name that is not a column of "
                    "curves.csv already, and does not end in _count."
                )
        return names

    def zeros(self, *shape: int) -> Sums:
        types = jnp.int32, jnp.int32, jnp.uint32, jnp.float32, jnp.float32
        episodes, goals, lengths, returns, reward = (jnp.zeros(shape, x) for x in types)
        metrics = ((reward, reward),) * len(self.metrics)
        return Sums(episodes, goals, lengths, returns, reward, metrics)

    def init(self, seed: Array) -> State:
        """A state in which an episode is about to start."""
        params, carry = self.agent.init(init_key(seed))
        sampler = self.env.reset_noise
        world, _ = self.env.reset(sampler.draw(jnp.zeros(sampler.words, jnp.uint32)))
        yes, zero = jnp.bool(True), jnp.float32(0)
        current = StepState(
            world, carry, jnp.int32(0), zero, option_over=yes, episode_over=yes, at_goal=~yes
        )
        return State(params, current, jnp.uint32(0), zero)

    def reset(self, current: StepState, clock: Clock) -> StepState:
        world, observation = self.env.reset(
            _draw(self.env.reset_noise, clock, RESET, current.offset)
        )
        carry = self.agent.begin_episode(current.carry, observation)
        return current._replace(world=world, carry=carry, episode_over=jnp.bool(False))

    def begin_option(self, params: Any, current: StepState, clock: Clock, due: Array) -> StepState:
        """Starts a new option if `due`."""
        noise = _draw(self.agent.option_noise, clock, OPTION, current.offset)
        carry = self.agent.begin_option(params, current.carry, clock.time(current.offset), noise)
        return current._replace(
            carry=select(due, carry, current.carry), option_over=current.option_over & ~due
        )

    def noise(self, clock: Clock, first: Array, steps: int) -> Any:
        """The noise of consecutive steps, which run along the last axis of every leaf."""
        world, agent = self.env.step_noise, self.agent.step_noise
        words = clock.bulk_words(
            STEP, first + jnp.arange(steps, dtype=jnp.int32), world.words + agent.words
        )

        def draw(words: Array) -> tuple[Any, Any]:
            return world.draw(words[: world.words]), agent.draw(words[world.words :])

        return jax.vmap(draw, in_axes=-1, out_axes=-1)(words)

    def noise_at(self, clock: Clock, offset: Array) -> Any:
        """The noise of one step."""
        return jax.tree.map(lambda x: x[..., 0], self.noise(clock, offset, 1))

    def store(self, current: StepState) -> StepState:
        return current._replace(carry=self.agent.store(current.carry))

    def settled(self, state: State) -> State:
        """With no write left pending, so that it is the same however it was reached."""
        return state._replace(current=self.store(state.current))

    def step(self, current: StepState, totals: Totals, noise: Any) -> tuple[StepState, Totals]:
        current, metrics = self._interact(current, noise)
        return current, self._add(totals, metrics, True)

    def end_option(self, state: State, current: StepState, sums: Sums) -> tuple[State, Sums]:
        """Books the steps that led from `state` to `current`, if there were any."""
        steps = (current.offset - state.current.offset).astype(jnp.uint32)
        length, episode_return = state.length + steps, state.episode_return + current.reward
        done, ended = current.episode_over & (steps > 0), current.option_over & (steps > 0)
        params, metrics = self.agent.end_option(state.params, current.carry, ended)
        sums = Sums(
            episodes=sums.episodes + done,
            goals=sums.goals + (current.at_goal & (steps > 0)),
            lengths=sums.lengths + jnp.where(done, length, 0),
            returns=sums.returns + jnp.where(done, episode_return, 0),
            reward=sums.reward + current.reward,
            metrics=self._add(sums.metrics, metrics, ended),
        )
        current = current._replace(reward=jnp.float32(0), at_goal=jnp.bool(False))
        length, episode_return = jnp.where(done, 0, length), jnp.where(done, 0, episode_return)
        return State(params, current, length, episode_return), sums

    def _interact(self, current: StepState, noise: Any) -> tuple[StepState, Metrics]:
        world_noise, agent_noise = noise
        action = self.agent.act(current.carry, agent_noise)
        world, outcome = self.env.step(current.world, action, world_noise)
        carry, ended, metrics = self.agent.learn(current.carry, action, outcome, agent_noise)
        over = outcome.terminated | outcome.truncated
        offset, reward = current.offset + 1, current.reward + outcome.reward
        return StepState(world, carry, offset, reward, ended | over, over, outcome.goal), metrics

    def _add(self, totals: Totals, metrics: Metrics, where: Array | bool) -> Totals:
        added = dict(zip(self.metrics, totals, strict=True))
        for name in filter(metrics.__contains__, self.metrics):
            (total, count), counts = added[name], jnp.logical_and(metrics[name].counts, where)
            value = jnp.where(counts, jnp.float32(metrics[name].value), 0)
            added[name] = total + value, count + counts
        return tuple(added.values())


def _draw(sampler: Sampler, clock: Clock, stream: int, offset: Array) -> Any:
    return sampler.draw(clock.words(stream, offset, sampler.words))
