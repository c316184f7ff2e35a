"""Scheduling, beside a priority rule and CP-SAT. PSPLIB names a folder with `reference.csv`."""

import csv
import json
import os
import tempfile
import time
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import jax
import numpy as np
from measuring import Unavailable, child, table

import hassle_jax
from envs_jax._xla.compiling import as_one_function
from envs_jax.scheduling import Project, format_project, random_project, read_project, violations
from envs_jax.scheduling.jobs import Jobs, all_starts
from envs_jax.scheduling.packing import pack

SEEDS = range(10_000, 10_003)
METHODS = "learned", "annealing", "random"
_pack = jax.jit(as_one_function(pack))


def against_peers() -> str:
    if not find_spec("ortools"):
        raise Unavailable("pip install '.[solver]'")
    rows = []
    for name, (projects, best, hard) in _sets().items():
        solvers = {"Learned repair": _repair, "Latest finish time": _latest_finish}
        found = {label: _trial(solve, projects) for label, solve in solvers.items()}
        # Ours stops early only at the lower bound, so this is the time that it allows itself.
        limit = np.median(
            found["Learned repair"][1][
                found["Learned repair"][0] > [x.lower_bound for x in projects]
            ]
        )
        for workers in 2, 8:
            solve = partial(_cp_sat, seconds=limit, workers=workers)
            found[f"CP-SAT, {workers} workers, {limit:.1f} s"] = _trial(solve, projects)
        for label, (makespans, seconds) in found.items():
            excess = makespans / best - 1
            rows.append(
                f"{name}, {hard.sum()} of {len(hard)} hard | {label} | {excess.mean():.2%} | "
                f"{excess[:, hard].mean():.2%} | {excess.max():.1%} | "
                f"{seconds.mean():.3f} | {seconds.max():.3f}"
            )
    return table("Set | Method | Over the best | Hard ones | Worst | Mean, s | Longest, s", rows)


def at_equal_repairs() -> str:
    rows = []
    for name, (projects, best, hard) in _sets().items():
        chosen = [x for x, kept in zip(projects, hard, strict=True) if kept]
        for repairs in 1_000, 10_000, 100_000:
            found = (_trial(partial(_repair, method=x, repairs=repairs), chosen) for x in METHODS)
            cells = (f"{(makespans / best[hard] - 1).mean():.2%}" for makespans, _ in found)
            rows.append(" | ".join([f"{name}, hard", f"{repairs:,}", *cells]))
    return table("Set | Repairs | Learned repair | Simulated annealing | Random", rows)


def commands() -> str:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for jobs in 30, 120, 1000:
            file = Path(folder, f"{jobs}.sm")
            file.write_text(
                format_project(random_project(SEEDS[0], jobs, strength=0.2, factor=0.75))
            )
            line = "-m", "hassle_jax", "schedule", file, "--no-progress", "--out", f"{folder}/x.png"
            api = (
                "-c",
                f"import hassle_jax; hassle_jax.schedule({json.dumps(str(file))}, progress=False)",
            )
            rows.append(_row(f"`schedule`, {jobs:,} jobs, with the chart", line, folder))
            rows.append(_row(f"`hassle_jax.schedule`, {jobs:,} jobs", api, folder))
        for problem in "maze", "mountain-car":
            line = "-m", "hassle_jax", "fit", problem, "--no-progress", "--out", f"{folder}/x.png"
            rows.append(_row(f"`fit {problem}`", line, folder))
        api = "-c", "import hassle_jax; hassle_jax.fit_values(progress=False)"
        rows.append(_row("`hassle_jax.fit_values`, the maze", api, folder))
    return table("Job | First run, s | Later runs, s | Peak memory, MB", rows)


def _row(label: str, arguments: tuple, folder: str) -> str:
    cache = tempfile.mkdtemp(dir=folder)
    first, later = (child(*arguments, cache=cache) for _ in range(2))
    return f"{label} | {first['seconds']:.1f} | {later['seconds']:.1f} | {first['mb']:,.0f}"


def _sets() -> dict[str, tuple[list[Project], np.ndarray, np.ndarray]]:
    """The projects, the best known makespans, and where those are above the critical path."""
    if not (root := Path(os.environ.get("PSPLIB", "absent"))).is_dir():
        raise Unavailable("PSPLIB names no folder")
    rows = csv.DictReader((root / "reference.csv").read_text().splitlines())
    known, sets = {row["instance"]: int(row["makespan"]) for row in rows}, {}
    for name in "j30", "j120":
        projects = list(map(read_project, sorted((root / name).glob("*.sm"))))
        best = np.array([known[x.name] for x in projects])
        sets[name] = projects, best, best > [x.critical_path for x in projects]
    return sets


def _trial(solve, projects: list[Project]) -> np.ndarray:
    """Makespans and seconds, by seed and project. One run beforehand compiles."""

    def once(x: Project, seed: int) -> tuple[int, float]:
        began, starts = time.perf_counter(), solve(x, seed)
        seconds = time.perf_counter() - began
        assert not violations(x, starts)
        return max(starts + x.durations), seconds

    once(projects[0], 0)
    return np.moveaxis([[once(x, seed) for x in projects] for seed in SEEDS], -1, 0)


def _repair(x: Project, seed: int, **options) -> np.ndarray:
    return hassle_jax.schedule(x, seed=seed, progress=False, **options).starts


def _latest_finish(x: Project, seed: int) -> np.ndarray:
    jobs = Jobs.of(x)
    return all_starts(x, np.asarray(_pack(jobs, jobs.duration - jobs.tail)))


def _cp_sat(x: Project, seed: int, seconds: float, workers: int) -> np.ndarray:
    from ortools.sat.python import cp_model

    model, durations = cp_model.CpModel(), x.durations.tolist()
    starts = [model.new_int_var(0, sum(durations), "") for _ in durations]
    spans = [model.new_fixed_size_interval_var(*y, "") for y in zip(starts, durations, strict=True)]
    for job, after in enumerate(x.successors):
        for later in after:
            model.add(starts[later] >= starts[job] + durations[job])
    for demands, capacity in zip(x.demands.T.tolist(), x.capacities.tolist(), strict=True):
        model.add_cumulative(spans, demands, capacity)
    model.minimize(starts[-1])  # PSPLIB's sink
    solver = cp_model.CpSolver()
    options = solver.parameters
    options.max_time_in_seconds, options.num_workers, options.random_seed = seconds, workers, seed
    assert solver.solve(model) in (cp_model.OPTIMAL, cp_model.FEASIBLE)
    return np.array(list(map(solver.value, starts)))
