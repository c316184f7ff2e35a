"""Trains agents on after their world has changed."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from envs_jax._config.errors import InputError
from envs_jax._config.overrides import look_up
from envs_jax.office import OfficeMap, find_map
from envs_jax.office.maps import Goal
from hassle_jax.common.config import Config
from hassle_jax.common.extent import Extent
from hassle_jax.common.naming import to_arrays
from hassle_jax.common.results import Run
from hassle_jax.registry.catalog import choose_learner, choose_world
from hassle_jax.registry.configs import (
    all_settings,
    configure,
    groups_of,
    is_agent_setting,
    learner_of,
    loop_of,
    world_of,
)
from hassle_jax.registry.learners import Learner
from hassle_jax.registry.worlds import Groups, OfficeWorld, World
from hassle_jax.run.loop import Loop, State
from hassle_jax.run.placement import Placement
from hassle_jax.run.programs import as_32_bit, for_each_seed
from hassle_jax.run.states import from_arrays
from hassle_jax.store import folder
from hassle_jax.trained.opening import Source, open_run
from hassle_jax.training.session import Training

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
        extent: `seeds`, `first_seed`, `steps`, `every`, `eval_every`, `eval_steps` and `metrics`.
            The first three are by default those of `source`.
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
        if reason := before.program.get("retired"):
            raise InputError(f"This run cannot be transferred: {reason}.")
        known = all_settings(learner, world, before.preset)
        kept = {
            path: x
            for path, x in before.settings.items()
            if path in known and (new_env is None or is_agent_setting(path))
        }
        kept = learner.inherited_settings(kept, learner_of(before), keep)
        config = configure(learner, world, before.preset, changes, placement.schedule, sizes, kept)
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
    config = config.model_copy(update={"origin": {"run": before.fingerprint, "keep": keep}})
    by_name = keep == "subpolicies" and learner_of(config).inherits_by_name
    return config if keep == "none" or by_name else config.carried_over(before)


class _Source(NamedTuple):
    """A `learners.Source`. A user's old environment is needed only if the learner asks for it."""

    run: Run

    @property
    def learner(self) -> Learner:
        return learner_of(self.run.config)

    @property
    def groups(self) -> Groups:
        return groups_of(self.run.config)

    def state(self, loop: Loop | None = None) -> State:
        return from_arrays(loop or loop_of(self.run.config), self.run.state)


def inherited_state(config: Config, old: Run, keep: str) -> dict[str, np.ndarray]:
    source, loop = _Source(old.with_seeds(config.seed_range)), as_32_bit(loop_of(config))
    fresh = for_each_seed(Loop.init, loop, np.array(config.seed_range, np.uint32))
    if keep == "subpolicies":
        return to_arrays(learner_of(config).inherit(groups_of(config), loop, fresh, source))
    known = for_each_seed(Loop.settled, loop, source.state(loop))
    return to_arrays(fresh.with_agent(known.params, known.current.carry))
