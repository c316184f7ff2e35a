"""The calls behind the commands."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from envs_jax.office import OfficeMap
from envs_jax.office.maps import Goal
from hassle_jax.common.extent import Extent
from hassle_jax.common.progress import say
from hassle_jax.common.results import Run, Sweep
from hassle_jax.registry.catalog import choose_learner, choose_world
from hassle_jax.registry.configs import configure
from hassle_jax.registry.own_learners import require_presets
from hassle_jax.run.placement import Placement
from hassle_jax.store import finished, folder, merging
from hassle_jax.training.session import Training


def train(
    agent: Any = "hassle",
    *,
    env: Any = "office",
    map: str | Path | OfficeMap | None = None,
    goal: Goal | None = None,
    preset: str = "tuned",
    settings: Mapping[str, Any] | None = None,
    seeds: int = 10,
    first_seed: int = 0,
    steps: int = 1_500_000,
    every: int | None = None,
    eval_every: int | None = None,
    eval_steps: int | None = None,
    metrics: bool = False,
    out: str | Path | None = None,
    under: str | Path | None = None,
    checkpoint_every: float | None = None,
    device: str = "auto",
    schedule: str = "auto",
    cores: int | None = None,
    wave: int | None = None,
    progress: bool = True,
) -> Run:
    """Trains one agent per seed. Bad input raises `InputError` before anything is written.

    Args:
        agent: A name, your own agent or its class, the result of `with_parts`, or "FILE.py:NAME".
        env: A name, your own environment, a gymnax one, "gymnax:ID", or "FILE.py:NAME".
        map: A map file, or a name such as "generated-7", in place of the environment's own.
        goal: `(row, column)` from 0, "first" or "last", in place of the map's own.
        preset: "tuned", "paper" or "fitted". Your own agent has none.
        settings: Changes to the preset by dotted path, such as `{"agent.low.alpha": 0.001}`.
        seeds, first_seed: The seeds are `first_seed`, `first_seed + 1` and so on.
        steps: Steps per seed.
        every: Steps per reporting interval. By default there are 100 intervals.
        eval_every, eval_steps: Every so many steps, a copy of each agent plays for `eval_steps`
            (20,000 by default) without exploring or learning.
        metrics: Whether to record what the agent reports, such as its TD error, in `run.metrics`.
        out: The run folder. A run in it is resumed, or extended by more steps or seeds.
        under: Without `out`, a folder in which to name a run folder. With neither, none is written.
        checkpoint_every: Seconds between checkpoints. By default 10, or more if saving is slow.
        device: "auto", "cpu", "gpu" or "tpu" for all such devices, or one of them, as "gpu:1".
        schedule: "nested" on a CPU, "lockstep" on an accelerator, or "auto" to follow the device.
        cores: The most threads that the nested schedule uses. By default, one per core.
        wave: The most seeds that lockstep runs at once. By default, as many as fit.
        progress: Whether to show a bar on standard error.
    """
    placement = Placement.choose(device, schedule, cores, wave)
    extent = Extent.resolve(
        {"seeds": seeds, "first_seed": first_seed, "steps": steps}
        | {"every": folder.stored_every(out) if every is None else every}
        | {"eval_every": eval_every, "eval_steps": eval_steps, "metrics": metrics}
    )
    with placement.as_default():
        learner, world = choose_learner(agent), choose_world(env, map, goal)
        require_presets([learner], preset)
        config = configure(learner, world, preset, settings or {}, placement.schedule, extent)
        training = Training([config], placement, checkpoint_every, progress)
        return training.into(out, under, f"{config.agent}-{config.env}-{config.preset}")[0]


def merge(folders: Iterable[str | Path], out: str | Path) -> Run | Sweep:
    """Joins folders that hold different seeds of the same runs into `out`, and opens it."""
    from hassle_jax.training.reports import complete

    path = folder.as_folder(out)
    runs = merging.join([Path(part).expanduser() for part in folders], path)
    configs = [run.config for run in runs]
    with folder.claim(path, configs):
        if folder.holds(path, configs):
            say(f"{path} holds these runs already. Delete it to merge again.")
        else:
            finished.save(runs, path)
            complete(runs, path)
    return runs[0] if len(runs) == 1 else Sweep(runs)
