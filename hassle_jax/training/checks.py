"""Conformance checks for users' environments and agents."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import chex
import jax
import numpy as np
from jax.experimental import checkify

from envs_jax._config.errors import InputError
from envs_jax._xla.devices import host
from envs_jax.interface import Environment, Outcome, Spec
from envs_jax.own.calling import explained
from envs_jax.own.env import OwnEnvironment
from envs_jax.rollouts import rollout
from hassle_jax.common.agent import Agent
from hassle_jax.common.config import Config
from hassle_jax.common.extent import Extent
from hassle_jax.common.naming import to_arrays
from hassle_jax.common.results import Run
from hassle_jax.common.trials import Trials
from hassle_jax.registry import own_agent
from hassle_jax.registry.catalog import choose_learner, choose_world
from hassle_jax.registry.configs import is_agent_setting, loop_of, resolve
from hassle_jax.registry.learners import Learner
from hassle_jax.registry.own_learners import OwnLearner
from hassle_jax.registry.worlds import World
from hassle_jax.run.loop import Loop, State
from hassle_jax.run.placement import Placement
from hassle_jax.run.programs import as_32_bit, for_each_seed
from hassle_jax.run.randomness import Clock
from hassle_jax.run.runner import Runner
from hassle_jax.run.states import from_arrays
from hassle_jax.training.api import train

WALKS, WALK = 8, 4096
TRIAL = 2000
OVERRUN = (
    "An index is past an array's end, which JAX passes over. Unless that is on purpose, fix it:"
)


@dataclass(frozen=True)
class Check:
    """What a check found, short of a fault. `str` gives it in words."""

    name: str
    facts: dict[str, str]
    warnings: list[str]

    def __str__(self) -> str:
        rows = [f"  {name:<14} {fact}" for name, fact in self.facts.items()]
        return "\n".join([f"{self.name} passes.", *rows, *(f"Warning: {x}" for x in self.warnings)])


def check_env(env: Any) -> Check:
    """Raises `InputError` for a fault, and says how learners will see the environment.

    Beyond what `train` checks, it warns of an index out of range, which JAX would clamp.
    """
    world = choose_world(env)
    world.code(world.groups)
    world.known(world.groups)
    built = world.build(world.groups)
    (steps, overrun), spec = _checked(_walk, built), built.spec
    seen, ends = steps.observation, steps.terminated.sum() + steps.truncated.sum()
    if not all(np.isfinite(x).all() for x in (seen.features, seen.place, steps.reward)):
        raise InputError(f"In a random walk, {world.name} gave a NaN, or an HLO out of range.")
    doubts = {
        "The observation never changed.": not any(
            np.ptp(x, axis=(0, 1)).any() for x in (seen.features, seen.place)
        ),
        f"No episode ended in {WALK:,} steps. Check `terminated` and `timeout`.": ends == 0,
        "Every reward was the same and no episode terminated, so there may be nothing to learn "
        "from.": np.ptp(steps.reward) == 0 and not steps.terminated.any(),
    }
    facts = _sizes(spec, isinstance(built, OwnEnvironment)) | {
        "random walk": f"{WALKS * WALK:,} steps, in which {steps.terminated.sum():,} episodes "
        f"terminated and {steps.truncated.sum():,} ran out of time",
        "rewards": f"{steps.reward.min():g} to {steps.reward.max():g}",
        "settings": ", ".join(f"env.{k}" for k, _ in world.groups.get("env", ())) or "none",
    }
    return Check(world.name, facts, [x for x, found in doubts.items() if found] + overrun)


def check_agent(agent: Any, env: Any = "office") -> Check:
    """Raises `InputError` for a fault. It trains briefly in `env` under both schedules."""
    learner, world = choose_learner(agent), choose_world(env)
    trial: dict[str, Any] = {"env": world, "seeds": 2, "steps": TRIAL, "progress": False}
    _require_steady(learner, world)
    run = train(learner, device=host().platform, **trial)
    train(learner, schedule="lockstep", **trial)
    if run.facts.diverged_seeds:
        raise InputError(f"After {TRIAL:,} steps, {learner.name}'s state holds a NaN or infinity.")
    loop = as_32_bit(loop_of(run.config))
    first = for_each_seed(Loop.init, loop, run.curves.seed.astype(np.uint32))
    last = from_arrays(loop, run.state)
    _, warnings = _checked(
        partial(_rehearse, loop.agent), jax.jit(_walk)(world.build(world.groups))
    )
    if not _changed(first, last):
        warnings.append("Its state did not change. `learn` must return the new state.")
    if not _traced_once(run.config):
        warnings.append(
            "Two equal agents are traced apart, so a sweep compiles each of its runs. Make its "
            "static fields comparable."
        )
    try:
        changed = _changed(last, _played(loop.frozen(greedy=True), run))
        if changed and isinstance(learner, OwnLearner):  # parts of HASSLE are frozen by us
            warnings.append(f"When frozen, it still changes {changed}. Does it go on learning?")
    except InputError as error:
        warnings.append(f"It can train, but `evaluate`, `show` and `load_agent` fail. {error}")
    facts = {
        "state": f"{sum(x[0].nbytes for x in run.state.values()):,} bytes per seed",
        "settings": ", ".join(filter(is_agent_setting, run.config.settings)) or "none",
    }
    return Check(learner.name, facts, warnings)


def _checked(function: Callable[[Any], Any], argument: Any) -> tuple[Any, list[str]]:
    """Also returns a warning, if an index was out of range."""
    try:
        error, result = jax.jit(
            checkify.checkify(lambda: function(argument), checkify.index_checks)
        )()
    except (ValueError, NotImplementedError):  # as for a loop under `vmap`
        return jax.jit(lambda: function(argument))(), ["JAX cannot check this code's indices."]
    problem = (error.get() or "").strip()
    return jax.device_get(result), [f"{OVERRUN} {problem}"] * bool(problem)


def _walk(env: Environment) -> Outcome:
    """Arrays of walks by steps."""
    keys = jax.random.split(jax.random.key(0), WALKS)
    return jax.lax.map(lambda key: rollout(env, key, WALK).outcome, keys)


def _rehearse(agent: Agent, walks: Outcome) -> Any:
    """Shows the agent a part of one walk."""
    outcomes = jax.tree.map(lambda x: x[0, :TRIAL], walks)

    def step(carry: Any, given: tuple[Outcome, jax.Array]) -> tuple[Any, None]:
        carry, noise = agent.store(carry), agent.step_noise.sample(given[1])
        return agent.learn(carry, agent.act(carry, noise), given[0], noise)[0], None

    keys = jax.random.split(jax.random.key(0), TRIAL)
    return jax.lax.scan(step, agent.init(keys[0])[1], (outcomes, keys))[0]


def _played(loop: Loop, run: Run) -> State:
    extent = Extent.resolve(
        {"seeds": run.config.seeds, "steps": 2 * TRIAL, "every": run.config.every}
    )
    runner = Runner([loop], extent, Placement.choose(host().platform))
    runner.absorb(Trials.of(run, 0))
    runner.compile().curves()
    return runner.state(0)


def _require_steady(learner: Learner, world: World) -> None:
    """A loop needs the same shapes and types after a step and after an option as before."""
    groups = resolve(learner, world, "tuned", {})
    loop = as_32_bit(learner.join(groups, world.build(groups)))

    def around(seed: jax.Array) -> tuple[State, State]:
        state, clock, sums = loop.init(seed), Clock(seed, seed), loop.zeros()
        current = loop.reset(state.current, clock)
        current = loop.begin_option(state.params, current, clock, due=current.option_over)
        noise = loop.noise_at(clock, current.offset)
        return state, loop.end_option(state, loop.step(loop.store(current), (), noise)[0], sums)[0]

    with explained(learner.name):
        before, after = jax.eval_shape(around, np.uint32(0))
    try:
        chex.assert_trees_all_equal_shapes_and_dtypes(before, after)
    except AssertionError as error:
        raise InputError(f"{learner.name}'s state changes its shapes or types. {error}") from None


def _traced_once(config: Config) -> bool:
    """Whether two agents with the same settings share a compiled program."""
    chex.clear_trace_counter()
    init = jax.jit(chex.assert_max_traces(lambda loop: loop.init(np.uint32(0)), n=1))
    try:
        for _ in range(2):
            init.trace(as_32_bit(loop_of(config)))
    except AssertionError:
        return False
    return True


def _sizes(spec: Spec, is_own: bool) -> dict[str, str]:
    found = f"from {spec.place_size:,} {'whole' if spec.discrete else 'real'} numbers"
    tables = "a table" if is_own and spec.tilings == 1 else f"{spec.tilings} tilings"
    return {
        "actions": f"{spec.actions:,}",
        "features": f"{sum(spec.feature_groups.values()):,}",
        "HLOs": f"{spec.labels:,}, fixed" if spec.labels else found,
        "subpolicies": tables if spec.tilings else "linear only, as there are no tiles",
    }


def _changed(before: State, after: State) -> str:
    """The tables of the agent that differ in the first seed. Single numbers may be counters."""
    old, new = (to_arrays(_learned(state)) for state in (before, after))
    tables = [name for name, x in new.items() if x.ndim > 1 and x.dtype.kind == "f"] or new
    return ", ".join(x for x in tables if not np.allclose(old[x][0], new[x][0], rtol=1e-6, atol=0))


def _learned(state: State) -> dict[str, Any]:
    """Where an agent keeps what it learns."""
    carry = state.current.carry
    if isinstance(carry, own_agent.Carry):
        return {"state": carry.state}
    return {"params": state.params, "carry": carry}
