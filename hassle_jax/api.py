"""The calls behind the commands."""

import platform
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any

from tqdm import tqdm

import hassle_jax
from envs_jax.office import Layout, OfficeSettings, lay_out, read_map
from hassle_jax import catalog
from hassle_jax.overrides import override
from hassle_jax.run import folder
from hassle_jax.run.config import Config, choose_map
from hassle_jax.run.folder import Facts, Run
from hassle_jax.run.runner import Runner

FIGURE = "curve.png"


def train(
    agent: str = "hassle",
    *,
    env: str = "office",
    map: str | Path | None = None,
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
    office = choose_map(env, map)
    layout = lay_out(office)
    extent = {"seeds": seeds, "first_seed": first_seed, "steps": steps, "every": every}
    config = Config.resolve(agent, env, preset, settings or {}, office, **extent)
    runner = Runner(config.build(layout), config.seed_range, schedule, cores)
    if out is None and under is not None:
        out = folder.find_free(Path(under).expanduser() / f"{agent}-{env}-{preset}", config)
    if out is None:
        return _run(config, layout, runner, progress)
    path = Path(out).expanduser()
    with folder.claim(path, config) as finished:
        if finished:
            run = folder.load(path)
        else:
            runner.compile()
            import_module("hassle_jax.report.curve")  # slow, so done while XLA compiles
            run = replace(_run(config, layout, runner, progress), folder=path)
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
    built_in = map in catalog.MAPS and not Path(map).is_file()
    layout = lay_out(catalog.MAPS[str(map)]() if built_in else read_map(map))
    track = partial(
        tqdm, desc="random walk", unit=" steps", delay=3, leave=False, disable=not progress
    )
    return {
        "states": exact.count_states(layout),
        "random_walk_success": exact.random_walk_success(layout, env.slip, env.timeout, track),
        "optimal_steps": exact.optimal_steps(layout, env.slip),
    }


def _run(config: Config, layout: Layout, runner: Runner, progress: bool) -> Run:
    runner.compile()
    from envs_jax.office import exact  # this too is done while XLA compiles

    optimum = exact.optimal_steps(layout, config.settings["env.slip"])
    result = runner.run(config.steps, config.every, progress)
    facts = Facts(
        optimal_steps=optimum,
        diverged_seeds=result.diverged_seeds,
        schedule=runner.schedule,
        devices=[runner.device.device_kind],
        cores=runner.cores,
        versions={"hassle-jax": hassle_jax.__version__, "python": platform.python_version()}
        | {name: version(name) for name in ("jax", "jaxlib", "numpy")},
        compile_seconds=runner.compile().result().seconds,
        train_seconds=result.seconds,
        steps_per_second=config.seeds * config.steps / result.seconds,
    )
    return Run(config, facts, result.curves, result.arrays)
