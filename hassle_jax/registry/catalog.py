"""From what a user names, or hands over, to a learner and a world."""

from pathlib import Path
from typing import Any

from envs_jax._config.errors import InputError
from envs_jax._config.overrides import look_up
from envs_jax.finite import Mdp
from envs_jax.office import OfficeMap, find_map, paper_map
from envs_jax.office.maps import Goal
from envs_jax.office.named import BUILT_IN
from hassle_jax.flat import presets as flat
from hassle_jax.flat import table
from hassle_jax.flat.agent import Flat
from hassle_jax.flat.table import QLearning
from hassle_jax.maxq import TaskGraph
from hassle_jax.registry import own_code
from hassle_jax.registry.finite_worlds import FINITE, MdpWorld
from hassle_jax.registry.hassle import HASSLES
from hassle_jax.registry.learners import Learner
from hassle_jax.registry.maxq import MaxqLearner
from hassle_jax.registry.own_learners import OwnLearner
from hassle_jax.registry.own_worlds import GYMNAX, adapt
from hassle_jax.registry.worlds import OfficeWorld, World

AGENTS = {
    learner.name: learner
    for learner in (
        *HASSLES.values(),
        *(Learner(name, Flat.build, presets) for name, presets in flat.PRESETS.items()),
        Learner("q", QLearning.build, table.PRESETS),
        MaxqLearner(),
    )
}


def choose_learner(agent: Any, home: Path = Path()) -> Learner:
    """`agent` is a name, `FILE.py:NAME` under `home`, or a user's object."""
    if isinstance(agent, str) and ":" not in agent:
        return look_up("agent", agent, AGENTS, "or FILE.py:NAME")
    agent = own_code.find(agent, home) if isinstance(agent, str) else agent
    if isinstance(agent := own_code.instance_of(agent), TaskGraph):
        return MaxqLearner(agent)
    return agent if isinstance(agent, Learner) else OwnLearner(agent)


def choose_world(
    env: Any,
    map: str | Path | OfficeMap | None = None,
    goal: Goal | None = None,
    home: Path = Path(),
) -> World:
    """`env` is a name, `gymnax:ID`, `FILE.py:NAME` under `home`, or a user's object."""
    if isinstance(env, str) and ":" not in env:
        env = look_up(
            "environment", env, {x: x for x in BUILT_IN} | FINITE, "gymnax:ID or FILE.py:NAME"
        )
    if isinstance(env, str) and env in BUILT_IN:
        office = find_map(paper_map(env) if map is None else map, goal, home)
        return OfficeWorld(env, office, moved_goal=goal is not None)
    if map is not None or goal is not None:
        raise InputError("A map or a goal belongs to the office. Leave it out, or leave out env.")
    if isinstance(env, str) and not env.startswith(GYMNAX):
        env = own_code.find(env, home)
    if isinstance(env := own_code.instance_of(env), Mdp):
        return MdpWorld(env)
    return env if isinstance(env, World) else adapt(env)
