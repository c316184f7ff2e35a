"""Lets trained agents play without learning."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from hassle_jax.analysis.scales import Scale
from hassle_jax.analysis.summary import Summary, summarize
from hassle_jax.common.extent import Extent
from hassle_jax.common.progress import progress_bar
from hassle_jax.common.results import Run
from hassle_jax.common.trials import Trials
from hassle_jax.registry.configs import groups_of, in_force, learner_of, loop_of, world_of
from hassle_jax.run.placement import Placement
from hassle_jax.run.runner import Runner
from hassle_jax.run.states import from_arrays
from hassle_jax.trained.opening import Source, open_run

STEPS = 100_000


def evaluate(
    source: Source,
    *,
    steps: int = STEPS,
    greedy: bool = False,
    settings: Mapping[str, Any] | None = None,
    label: str | None = None,
    env: Any = None,
    agent: Any = None,
    device: str = "auto",
    schedule: str = "auto",
    cores: int | None = None,
    progress: bool = False,
) -> Summary:
    """Every seed's final agent plays from a new episode, and learns nothing.

    Args:
        source: A run, a sweep or a run folder.
        steps: Steps per seed.
        greedy: Whether it also stops exploring, as under `eval_every`.
        settings: Changes for this evaluation, such as `{"env.slip": 0.2}`.
        label: Which run of a sweep. By default the best.
        env, agent: Your own, again, if `source` is a folder.
        device, schedule, cores, progress: As for `train`.
    """
    placement = Placement.choose(device, schedule, cores)
    with placement.as_default():
        run = open_run(source, label, env, agent)
        return _play(_under(run, settings) if settings else run, steps, greedy, placement, progress)


def _play(run: Run, steps: int, greedy: bool, placement: Placement, progress: bool) -> Summary:
    config, loop = run.config, loop_of(run.config)
    from_arrays(loop, run.state)  # refuses a state that does not fit
    # To the runner, this is a run of one step whose evaluation is still to come.
    sizes = {"seeds": config.seeds, "first_seed": config.first_seed}
    steps = Extent.resolve(sizes | {"steps": steps}).steps
    extent = Extent.resolve(sizes | {"steps": 1, "eval_every": 1, "eval_steps": steps})
    runner = Runner([loop], extent, placement, greedy)
    blank = Trials.blank([0], extent, {})
    runner.absorb(blank._replace(step=blank.step + 1, state=run.state))
    with progress_bar(
        total=runner.remaining, unit=" steps", unit_scale=True, disable=not progress
    ) as bar:
        for done in runner.compile().work():
            bar.update(done)
    _, curves = runner.trials(0).curves(extent)
    assert curves is not None
    label = f"{config.label}, {'greedy' if greedy else 'exploring'} and not learning"
    config = config.model_copy(update={"label": label, "steps": steps, "every": steps})
    played: Run = replace(run, config=config, curves=curves._replace(step=np.array([steps])))
    return summarize(replace(played, evaluation=None), Scale.of([run]))


def _under(run: Run, changes: Mapping[str, Any]) -> Run:
    before = run.config
    label = ", ".join([before.label, *(f"{name}={x}" for name, x in changes.items())])
    news = {"settings": before.settings | dict(changes), "label": label}
    config = before.model_copy(update=news).carried_over(before)
    in_force(learner_of(config), world_of(config), groups_of(config), required=changes)
    facts = run.facts.model_copy(update=world_of(config).known(groups_of(config))._asdict())
    return replace(run, config=config, facts=facts)
