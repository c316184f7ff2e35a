"""Trains agents on after their world has changed."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax import Array

from envs_jax._config.errors import InputError
from envs_jax._config.overrides import look_up
from envs_jax._xla.devices import host
from envs_jax.office import OfficeMap, find_map
from envs_jax.office.maps import Goal
from hassle_jax.common.config import Config
from hassle_jax.common.extent import Extent
from hassle_jax.common.naming import to_arrays
from hassle_jax.common.provenance import short_hash
from hassle_jax.common.results import Run
from hassle_jax.registry.catalog import choose_learner, choose_world
from hassle_jax.registry.configs import (
    configure,
    groups_of,
    learner_of,
    list_settings,
    loop_of,
    world_of,
)
from hassle_jax.registry.maxq import MaxqLearner, reuse
from hassle_jax.registry.worlds import OfficeWorld, World
from hassle_jax.run.loop import Loop, State
from hassle_jax.run.placement import Placement
from hassle_jax.run.programs import QUICK_COMPILE, as_32_bit
from hassle_jax.run.states import from_arrays
from hassle_jax.store import folder
from hassle_jax.store.migration import as_in_format
from hassle_jax.trained.opening import Source, open_run, require_fit
from hassle_jax.training.session import Training

ROAM = "agent.graph.roam"
KEEP = {"subpolicies": "subpolicies kept", "all": "all kept", "none": "nothing kept"}


def transfer(
    source: Source,
    *,
    goal: Goal | None = None,
    map: str | Path | OfficeMap | None = None,
    new_env: Any = None,
    new_agent: Any = None,
    settings: Mapping[str, Any] | None = None,
    keep: str = "subpolicies",
    label: str | None = None,
    env: Any = None,
    agent: Any = None,
    out: str | Path | None = None,
    under: str | Path | None = None,
    checkpoint_every: float | None = None,
    device: str = "auto",
    schedule: str = "auto",
    cores: int | None = None,
    wave: int | None = None,
    progress: bool = True,
    **extent: int | None,
) -> Run:
    """A new run, from step 0, in which each seed starts with what it learned in `source`.

    Args:
        source: A run, a sweep or a run folder. It is not changed.
        goal, map: The new goal, or another map, as for `train`.
        new_env, new_agent: Another environment, or for MAXQ another task graph.
        settings: Changes to the settings of `source`, such as a field of your own environment.
        keep: "subpolicies" keeps HASSLE's subpolicies and HLOs, and forgets its high-level values.
            Of MAXQ it keeps every leaf and subtask that has the same name and sees the same.
            "all" keeps everything, of any agent. "none" trains afresh, for comparison.
        label, env, agent: As for `evaluate`.
        extent: `seeds`, `first_seed`, `steps`, `every`, `eval_every` and `eval_steps`. The first
            three are by default those of `source`.
        out, under, checkpoint_every, device, schedule, cores, wave, progress: As for `train`.
    """
    placement = Placement.choose(device, schedule, cores, wave)
    with placement.as_default():
        old, changes = open_run(source, label, env, agent), dict(settings or {})
        for name in extent:
            look_up("argument", name, Extent.model_fields)
        inherited = old.config.model_dump(include={"seeds", "first_seed", "steps"})
        given = {name: x for name, x in extent.items() if x is not None}
        sizes = Extent.resolve(inherited | {"every": folder.stored_every(out)} | given)
        before = old.config
        world = _world(before, map, goal) if new_env is None else choose_world(new_env, map, goal)
        learner = learner_of(before) if new_agent is None else choose_learner(new_agent)
        if new_agent is not None and not all(
            isinstance(x, MaxqLearner) for x in (learner, learner_of(before))
        ):
            raise InputError(
                "Only a run of MAXQ can go on as another agent, and only as a task graph."
            )
        known = {s.path for s in list_settings(learner, before.preset, {}, world)}
        chosen = {
            k: x
            for k, x in before.settings.items()
            if k in known and (new_env is None or k.startswith("agent."))
        }
        if new_agent is not None:
            chosen.pop("agent.graph")
        if keep == "subpolicies" and chosen.get("agent.graph.on"):
            chosen[ROAM] = (
                True  # or it would not use the ways that it knows until it has found the goal
            )
        config = configure(
            learner, world, before.preset, chosen | changes, placement.schedule, sizes
        )
        news = {name: config.settings[name] for name in changes}
        if world.rows and world.rows != before.map:
            news["goal"] = "{},{}".format(*OfficeMap(world.rows).goal)
        label = _label(
            before,
            config,
            map is not None or new_env is not None or new_agent is not None,
            news,
            keep,
        )
        config = heir(config.model_copy(update={"label": label}), before, keep)
        training = Training([config], placement, checkpoint_every, progress)
        if keep != "none":
            training.runner.start_from([inherited_state(config, old, keep)])
        return training.into(out, under, f"{config.agent}-{config.env}-{config.preset}-transfer")[0]


def _world(before: Config, map: str | Path | OfficeMap | None, goal: Goal | None) -> World:
    if map is None and goal is None:
        return world_of(before)
    if not before.map:
        raise InputError(f"{before.env} has no map. Move its goal by one of its settings.")
    office = find_map(OfficeMap(before.map, "the map") if map is None else map, goal)
    return OfficeWorld(before.env, office)


def _label(before: Config, now: Config, renamed: bool, news: Mapping[str, Any], keep: str) -> str:
    outdated = {*news, *KEEP.values()}
    parts = [x for x in before.label.split(", ") if x.partition("=")[0] not in outdated]
    if renamed:
        parts = [
            now.label.partition(", ")[0],
            *(x for x in parts[1:] if now.env == before.env or x[:4] != "env."),
        ]
    return ", ".join([*parts, *(f"{k}={x}" for k, x in news.items()), look_up("keep", keep, KEEP)])


def heir(config: Config, before: Config, keep: str) -> Config:
    """Notes where it starts from. That is the same for any seeds, so a job array can be merged."""
    identity = as_in_format(before.identity, 3)  # so that a stored transfer keeps its origin
    program = [before.program["hash"]] if before.program else []
    facts = json.dumps([identity, before.map, before.steps, *program], sort_keys=True)
    origin = {"run": short_hash([facts.encode()]), "keep": keep}
    config = config.model_copy(update={"origin": origin})
    by_name = keep == "subpolicies" and isinstance(learner_of(config), MaxqLearner)
    return config if keep == "none" or by_name else config.carried_over(before)


def inherited_state(config: Config, old: Run, keep: str) -> dict[str, np.ndarray]:
    old = old.with_seeds(config.seed_range)
    loop = as_32_bit(loop_of(config))
    seeds = old.curves.seed.astype(np.uint32)
    ours, theirs = learner_of(config), learner_of(old.config)
    if keep == "subpolicies" and isinstance(ours, MaxqLearner) and isinstance(theirs, MaxqLearner):
        require_fit(loop_of(old.config), old.state)
        fresh = _for_each_seed(Loop.init, loop, seeds)
        return reuse(
            theirs.layout(groups_of(old.config)), old.state, ours.layout(groups_of(config)), fresh
        )
    if keep == "subpolicies" and not hasattr(loop.agent, "inherit"):
        raise InputError(f"{config.agent} has no subpolicies. Give --keep all.")
    require_fit(loop, old.state)

    def inherit(loop: Loop, seed: Array, before: State) -> State:
        agent: Any = loop.agent
        new, known = loop.init(seed), (before.params, agent.store(before.current.carry))
        if keep == "subpolicies":
            known = agent.inherit((new.params, new.current.carry), known)
        return new._replace(params=known[0], current=new.current._replace(carry=known[1]))

    return _for_each_seed(inherit, loop, seeds, from_arrays(loop, old.state))


def _for_each_seed(
    function: Callable[..., State], loop: Loop, *arguments: Any
) -> dict[str, np.ndarray]:
    each = jax.vmap(function, (None, *[0] * len(arguments)))
    with jax.default_device(host()):
        return to_arrays(
            jax.device_get(jax.jit(each, compiler_options=QUICK_COMPILE)(loop, *arguments))
        )
