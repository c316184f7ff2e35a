"""The calls behind the commands."""

from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from tqdm import tqdm

from envs_jax.office import OfficeMap, OfficeSettings, lay_out
from hassle_jax.overrides import override
from hassle_jax.run.config import Config, choose_map
from hassle_jax.run.extent import Extent
from hassle_jax.run.placement import Placement
from hassle_jax.run.results import Run, Sweep
from hassle_jax.store import finished, folder, merging
from hassle_jax.training import Training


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
    eval_every: int | None = None,
    eval_steps: int | None = None,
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
        agent, env, preset: Names, as on the command line.
        map: A map file, or a name such as "generated-7", in place of the environment's own.
        settings: Changes to the preset by dotted path, such as `{"agent.low.alpha": 0.001}`.
        seeds, first_seed: The seeds are `first_seed`, `first_seed + 1` and so on.
        steps: Steps per seed.
        every: Steps per reporting interval. By default there are 100 intervals.
        eval_every, eval_steps: Every so many steps, a copy of each agent plays for `eval_steps`
            (20,000 by default) without exploring or learning.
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
        | {"eval_every": eval_every, "eval_steps": eval_steps}
    )
    office = choose_map(env, map)
    configs = [
        Config.choose(agent, env, preset, settings or {}, office, placement.schedule, extent)
    ]
    training = Training(configs, placement, checkpoint_every, progress)
    if out is not None:
        return training.in_folder(folder.claim(folder.as_folder(out), configs))[0]
    if under is not None:
        base = folder.as_folder(under) / f"{agent}-{env}-{preset}"
        return training.in_folder(folder.claim_numbered(base, configs))[0]
    return training.in_memory()[0]


def merge(folders: Iterable[str | Path], out: str | Path) -> Run | Sweep:
    """Joins folders that hold different seeds of the same runs into `out`, and opens it."""
    from hassle_jax.report.files import complete

    path = folder.as_folder(out)
    runs = merging.join([Path(part).expanduser() for part in folders], path)
    configs = [run.config for run in runs]
    with folder.claim(path, configs):
        if not folder.holds(path, configs):
            finished.save(runs, path)
            complete(runs, path)
    return runs[0] if len(runs) == 1 else Sweep(runs)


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
