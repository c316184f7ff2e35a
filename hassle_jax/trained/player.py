"""One trained agent, acting step by step in a loop that the user drives."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from envs_jax._config.errors import InputError
from envs_jax._xla.arrays import select
from envs_jax._xla.devices import host
from envs_jax.finite import Finite
from envs_jax.interface import Environment, Observation, Outcome
from envs_jax.own.calling import explained
from envs_jax.own.env import OwnEnvironment
from hassle_jax.common.agent import Agent
from hassle_jax.common.results import Run
from hassle_jax.registry.configs import groups_of, loop_of, world_of
from hassle_jax.run.batches import UNUSED
from hassle_jax.run.programs import as_32_bit
from hassle_jax.run.randomness import OPTION, PAGE, STEP, Clock
from hassle_jax.run.states import from_arrays
from hassle_jax.trained.opening import Source, one_seed, open_run


class Intent(NamedTuple):
    """What stands behind HASSLE's last action. HLO 0 is the goal."""

    hlo: int
    subgoal: int  # the HLO itself, in a search
    subpolicy: int


class _Acting(NamedTuple):
    params: Any
    carry: Any
    action: Array  # i32[], the last
    steps: Array  # u32[], of all episodes


def load_agent(
    source: Source,
    seed: int | None = None,
    *,
    greedy: bool = False,
    label: str | None = None,
    env: Any = None,
    agent: Any = None,
) -> "Player":
    """One seed's final agent, by default the median seed's. The arguments are `evaluate`'s."""
    return Player(one_seed(open_run(source, label, env, agent), seed), greedy)


class Player:
    """It does not learn. `run` holds its seed alone, and `env` is the environment it knows."""

    def __init__(self, run: Run, greedy: bool) -> None:
        loop = loop_of(run.config)
        self.run, self.seed = run, run.config.first_seed
        self.env: Environment = world_of(run.config).build(groups_of(run.config))
        agent, env = as_32_bit(loop.frozen(greedy)).agent, self.env
        state = jax.tree.map(lambda x: x[0], from_arrays(loop, run.state))
        self._trained = jax.device_put((state.params, state.current.carry), host())
        self._acting: _Acting | None = None
        seed = np.uint32(self.seed)

        def start(trained: Any, steps: Array, observation: Any) -> _Acting:
            params, carry = trained
            carry = agent.begin_episode(carry, _senses(env, observation))
            return _choose(agent, seed, _Acting(params, carry, jnp.int32(0), steps), jnp.bool(True))

        def step(acting: _Acting, observation: Any, reward: Array) -> _Acting:
            no = jnp.bool(False)
            outcome = Outcome(_senses(env, observation), reward, no, no, no)
            noise = _noise(agent.step_noise, STEP, seed, acting.steps)
            carry, ended, _ = agent.learn(acting.carry, acting.action, outcome, noise)
            params, _ = agent.end_option(acting.params, carry, ended)
            return _choose(agent, seed, acting._replace(params=params, carry=carry), ended)

        self._start, self._step = jax.jit(start), jax.jit(step, donate_argnums=0)

    def start(self, observation: Any) -> int:
        """The first action of an episode. `observation` is an `Observation`, or your own kind."""
        steps = np.uint32(0) if self._acting is None else self._acting.steps
        self._acting = self._start(self._trained, steps, observation)
        return int(self._acting.action)

    def step(self, observation: Any, reward: float = 0.0) -> int:
        """The next action, given what the last one led to."""
        self._acting = self._step(self._current, observation, np.float32(reward))
        return int(self._acting.action)

    @property
    def intent(self) -> Intent | None:
        """None for an agent other than HASSLE."""
        attempt = getattr(self._current.carry, "attempt", None)
        return attempt and Intent(int(attempt.start), int(attempt.subgoal), int(attempt.subpolicy))

    @property
    def _current(self) -> _Acting:
        if self._acting is None:
            raise InputError("No episode has begun. Call start(observation) first.")
        return self._acting

    def __repr__(self) -> str:
        return f"<Player of seed {self.seed} of {self.run.config.label}>"


def _senses(env: Environment, observation: Any) -> Observation:
    """It runs only while tracing."""
    if isinstance(env, OwnEnvironment) and not isinstance(observation, Observation):
        with explained("Reading the observation"):
            observation = env.sense(observation)
    if (
        isinstance(env, Finite)
        and not isinstance(observation, Observation)
        and jnp.shape(observation) == ()
    ):
        observation = env.sense(observation)  # a state's number, as Gymnasium's Taxi gives it
    if not isinstance(observation, Observation):
        raise InputError('This agent needs an Observation. Under Gymnasium it is info["senses"].')
    sizes = sum(env.spec.feature_groups.values()), env.spec.place_size
    if (observation.features.shape, observation.place.shape) != tuple((n,) for n in sizes):
        raise InputError(
            f"This agent was trained on {sizes[0]} features, and gets {observation.features.size}. "
            "Give the environment the settings of its training."
        )
    return observation


def _choose(agent: Agent, seed: Any, acting: _Acting, due: Array) -> _Acting:
    steps = acting.steps + 1
    noise = _noise(agent.option_noise, OPTION, seed, steps)
    carry = select(
        due,
        agent.begin_option(acting.params, acting.carry, jnp.float32(UNUSED), noise),
        acting.carry,
    )
    carry = agent.store(carry)
    action = agent.act(carry, _noise(agent.step_noise, STEP, seed, steps))
    return _Acting(acting.params, carry, action, steps)


def _noise(sampler: Any, stream: int, seed: Any, steps: Array) -> Any:
    clock = Clock(jnp.uint32(seed), UNUSED // PAGE + steps // PAGE)
    # The barrier keeps the cipher out of the short loops that follow, where LLVM would hang.
    return sampler.draw(
        jax.lax.optimization_barrier(clock.words(stream, steps % PAGE, sampler.words))
    )
