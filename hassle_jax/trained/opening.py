"""Finds the run, and the seed, that a user means."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from envs_jax._config.errors import InputError
from hassle_jax.analysis import statistics
from hassle_jax.analysis.labels import find_label
from hassle_jax.analysis.scales import Scale, median_row
from hassle_jax.common.progress import say
from hassle_jax.common.results import Run, Sweep
from hassle_jax.registry.configs import groups_of, learner_of, with_code, world_of
from hassle_jax.store.finished import load_runs

Source = Run | Sweep | str | Path


def open_run(source: Source, label: str | None = None, env: Any = None, agent: Any = None) -> Run:
    """Of several runs, the one with that label, or else the best."""
    if isinstance(source, str | Path):
        source = Sweep(load_runs(Path(source).expanduser()))
    runs = [source] if isinstance(source, Run) else list(source)
    if label is None:
        scale = Scale.of(runs)
        run = min(runs, key=lambda x: statistics.iqm(scale.costs(x)))
    else:
        run = runs[find_label(label, runs)]
    if not run.state:
        raise InputError("This run was loaded without its state. Leave out state=False.")
    config = with_code(run.config, env, agent)
    if env is not None and world_of(config).code(groups_of(config)) != config.code["env"]:
        say(f"Since this run, the code of {config.env} or JAX has changed.")
    if agent is not None:
        learner_of(config).require_code(groups_of(config), config.code["agent"])
    return replace(run, config=config)


def one_seed(run: Run, seed: int | None) -> Run:
    """By default, the median seed."""
    seeds = run.config.seed_range
    if seed is not None and seed not in seeds:
        raise InputError(f"This run has the seeds {seeds[0]} to {seeds[-1]}, and not {seed}.")
    row = median_row(run) if seed is None else seeds.index(seed)
    return run.with_seeds(seeds[row : row + 1])
