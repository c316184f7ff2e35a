"""Runs a sweep, or says what it would take."""

import datetime
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from hassle_jax.common.config import Config
from hassle_jax.common.results import Sweep
from hassle_jax.run.placement import Placement
from hassle_jax.run.programs import trial_bytes
from hassle_jax.search.files import Source, SweepFile
from hassle_jax.search.locating import located_in
from hassle_jax.search.points import sweep_configs
from hassle_jax.store import folder
from hassle_jax.training.session import Training

TRIAL_SECONDS = 2.0  # of a dry run, shared among its programs
REPORT_BYTES = 150e6  # the libraries that draw and sum up


def sweep(
    source: Source,
    *,
    out: str | Path | None = None,
    checkpoint_every: float | None = None,
    progress: bool = True,
    **keys: Any,
) -> Sweep:
    """Trains every seed of every setting. Bad input raises `InputError` before anything is written.

    Args:
        source: A sweep file, or a mapping with the same keys.
        out: The run folder, as for `train`. Without it nothing is written.
        checkpoint_every, progress: As for `train`.
        keys: In place of the file's own, such as `seeds=100` or `device="gpu:0"`.
    """
    with _resolved(source, out, keys) as (configs, placement):
        return Sweep(Training(configs, placement, checkpoint_every, progress).into(out))


@dataclass(frozen=True)
class Cost:
    """What a sweep would take on this machine, from step 0. `str` gives it in words."""

    runs: int
    seeds: int
    steps: int  # of all seeds of all runs, evaluation included
    programs: int
    waves: int  # batches of lockstep; 0 under the nested schedule
    place: str
    compile_seconds: float
    train_seconds: float
    host_bytes: int
    device_bytes: int  # on each device
    disk_bytes: int

    def __str__(self) -> str:
        rows = {
            "runs": f"{self.runs * self.seeds:,}: {self.runs:,} settings by {self.seeds:,} seeds",
            "steps": f"{self.steps:,}",
            "where": self.place + f", in {self.waves:,} batches" * (self.waves > 1),
            "compilations": f"{self.programs:,}, which took {self.compile_seconds:.1f} s",
            "training time": f"about {datetime.timedelta(seconds=round(self.train_seconds))}",
            "memory": f"about {self.host_bytes / 1e9:,.2f} GB"
            + f", and up to {self.device_bytes / 1e9:,.2f} GB per device" * (self.waves > 0),
            "disk": f"about {self.disk_bytes / 1e6:,.1f} MB",
        }
        return "\n".join(f"{name:<14} {text}" for name, text in rows.items())


def dry_run(source: Source, *, out: str | Path | None = None, **keys: Any) -> Cost:
    """Checks a sweep, compiles it, and times a short trial of each program. It stores no run."""
    with _resolved(source, out, keys) as (configs, placement):
        training = Training(configs, placement)
    if out is not None:
        folder.holds(folder.as_folder(out), training.configs)  # refuses what the sweep would
    extent, runner = configs[0], training.runner.compile()
    groups, memory = runner.groups, psutil.Process().memory_info().rss
    lockstep = placement.schedule == "lockstep"
    waves = sum(1 for group in groups for _ in runner.batches(group)) if lockstep else 0
    seconds = 0.0
    for group in groups:
        for other in groups:
            other.ours[:] = other is group
        steps, began = runner.remaining, time.perf_counter()
        done = sum(runner.work(TRIAL_SECONDS / len(groups)))
        seconds += (time.perf_counter() - began) * steps / done
    trials, devices = len(configs) * extent.seeds, placement.devices
    rows = extent.seeds * (len(extent.stops) + len(extent.eval_stops))
    return Cost(
        runs=len(configs),
        seeds=extent.seeds,
        steps=trials * extent.work,
        programs=len(groups),
        waves=waves,
        place=f"lockstep on {len(devices)} x {devices[0].device_kind}"
        if lockstep
        else f"nested on {min(placement.cores, trials)} cores",
        compile_seconds=runner.compile_seconds,
        train_seconds=seconds,
        host_bytes=int(memory + REPORT_BYTES + runner.host_bytes),
        device_bytes=lockstep
        * max(g.program.width * trial_bytes(g.program.state_bytes) for g in groups)
        // len(devices),
        disk_bytes=sum(len(g.ours) * g.program.state_bytes for g in groups)
        + sum(rows * (len(config.label) + 45) for config in configs),
    )


@contextmanager
def _resolved(
    source: Source, out: str | Path | None, keys: dict[str, Any]
) -> Iterator[tuple[list[Config], Placement]]:
    with located_in(source, keys):
        study = SweepFile.read(source, keys)
        with study.placement.as_default():
            configs = sweep_configs(study, study.extent(folder.stored_every(out)))
    with study.placement.as_default():
        yield configs, study.placement
