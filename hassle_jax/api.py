"""The calls behind the commands."""

import platform
import sys
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any

from tqdm import tqdm

import hassle_jax
from envs_jax.office import OfficeMap, OfficeSettings, lay_out
from hassle_jax.overrides import override
from hassle_jax.run import folder
from hassle_jax.run.config import Config, choose_map
from hassle_jax.run.folder import Facts, Run
from hassle_jax.run.runner import Runner, choose_schedule
from hassle_jax.run.states import to_arrays

FIGURE = "curve.png"


def train(
    agent: str = "hassle",
    *,
    env: str = "office",
    map: str | Path | OfficeMap | None = None,
    preset: str = "tuned",
    settings: Mapping[str, Any] | None = None,
    seeds: int = 10,
    first_seed: int = 0,
    steps: int = 1_500_000,
    every: int | None = None,
    out: str | Path | None = None,
    under: str | Path | None = None,
    schedule: str = "auto",
    cores: int | None = None,
    progress: bool = True,
) -> Run:
    """Trains one agent per seed. Bad input raises `InputError` before anything is written.

    Args:
        agent, env, preset: Names, as on the command line.
        map: A map file to use in place of the environment's own.
        settings: Changes to the preset by dotted path, such as `{"agent.low.alpha": 0.001}`.
        seeds, first_seed: The seeds are `first_seed`, `first_seed + 1` and so on.
        steps: Steps per seed.
        every: Steps per reporting interval. By default there are 100 intervals.
        out: The run folder. If it holds this very run already, that is returned.
        under: Without `out`, a folder in which to name a run folder. With neither, none is written.
        schedule: "nested" on a CPU, "lockstep" on an accelerator, or "auto" to follow the device.
        cores: The most threads that the nested schedule uses. By default, one per core.
        progress: Whether to show a bar on standard error.
    """
    extent = {"seeds": seeds, "first_seed": first_seed, "steps": steps, "every": every}
    office, schedule = choose_map(env, map), choose_schedule(schedule)
    config = Config.resolve(agent, env, preset, settings or {}, office, schedule, **extent)
    runner = Runner(config.build(), config.seed_range, schedule, cores)
    if out is not None:
        claim = folder.claim(folder.as_folder(out), config)
    elif under is not None:
        claim = folder.claim_numbered(folder.as_folder(under) / f"{agent}-{env}-{preset}", config)
    else:
        return _run(config, runner, progress)
    with claim as path:
        if folder.is_finished(path):
            run = folder.load(path)
            if progress:
                print(f"{path} holds this run already. Delete it to train again.", file=sys.stderr)
        else:
            runner.compile()
            import_module("hassle_jax.report.curve")  # slow, so done while XLA compiles
            run = replace(_run(config, runner, progress), folder=path)
            folder.save(run, path)
        if not (path / FIGURE).exists():
            hassle_jax.plot(run, path / FIGURE)
    return run


def inspect_map(
    map: str | Path = "office", settings: Mapping[str, Any] | None = None, progress: bool = False
) -> dict[str, float]:
    """The exact `states`, `random_walk_success` and `optimal_steps` of a map.

    Args:
        map: A map file, or the name of a built-in map.
        settings: Changes by dotted path. `env.slip` and `env.timeout` matter here.
        progress: Whether to show a bar on standard error, if this takes a while.
    """
    from envs_jax.office import exact

    env = override({"env": OfficeSettings()}, settings or {})["env"]
    layout = lay_out(choose_map("office", map))
    track = partial(
        tqdm, desc="random walk", unit=" steps", delay=3, leave=False, disable=not progress
    )
    return {
        "states": exact.count_states(layout),
        "random_walk_success": exact.random_walk_success(layout, env.slip, env.timeout, track),
        "optimal_steps": exact.optimal_steps(layout, env.slip),
    }


def _run(config: Config, runner: Runner, progress: bool) -> Run:
    runner.compile()
    from envs_jax.office import exact  # this too is done while XLA compiles

    optimum = exact.optimal_steps(config.layout, config.settings["env.slip"])
    result = runner.run(config.steps, config.every, progress)
    facts = Facts(
        optimal_steps=optimum,
        diverged_seeds=result.diverged_seeds,
        devices=[runner.device.device_kind],
        cores=runner.cores,
        versions={"hassle-jax": hassle_jax.__version__, "python": platform.python_version()}
        | {name: version(name) for name in ("jax", "jaxlib", "numpy")},
        compile_seconds=runner.compile().result().seconds,
        train_seconds=result.seconds,
        steps_per_second=config.seeds * config.steps / result.seconds,
    )
    return Run(config, facts, result.curves, to_arrays(result.state))
