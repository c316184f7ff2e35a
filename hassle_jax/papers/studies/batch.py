"""The measures and figures of `reproduce batch-rl`."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from typing import Any

import numpy as np

from envs_jax.paths import Maze
from envs_jax.scheduling import Project, random_project
from hassle_jax.analysis.statistics import Estimate, mean
from hassle_jax.batch import pictures as figures
from hassle_jax.batch.fitting import Fitted, fit_values
from hassle_jax.batch.oblique import ObliqueTree
from hassle_jax.batch.presets import FITTERS
from hassle_jax.batch.scheduling.scheduling import schedule
from hassle_jax.batch.scheduling.training import train_guide
from hassle_jax.common.progress import progress_bar
from hassle_jax.papers.studies import Results, certain
from hassle_jax.run.placement import Placement
from hassle_jax.run.programs import cached_on_disk

VARIANTS: dict[str, tuple[str, dict[str, Any]]] = {name: (name, {}) for name in FITTERS} | {
    "tree-advantage, axis-parallel": ("tree-advantage", {"fitter.oblique": False}),
    "tree-advantage, constant leaves": ("tree-advantage", {"fitter.linear": False}),
}
JOBS, PROJECTS = (30, 120), 3  # of each size, for each seed
BUDGETS, LONGEST = [1_000, 3_000, 10_000, 30_000], 300_000
TRAINING_PROJECTS = 60  # projects for each of the guides that are trained here
TERMS: dict[str, dict[str, Any]] = {
    "none": {"fitter.advantage": 0},
    "one-sided": {"fitter.advantage": 1, "fitter.leads": False},
    "two-sided": {},
}


def run(seeds: range, device: str, cores: int | None, progress: bool) -> Iterator[Results]:
    def fit(job: tuple[str, str, int]) -> Fitted:
        problem, (fitter, changes), seed = job[0], VARIANTS[job[1]], job[2]
        return fit_values(
            problem, fitter, settings=changes, seed=seed, device=device, progress=False
        )

    threads = Placement.choose(device, cores=cores).cores
    for problem, stage in ("maze", _maze), ("mountain-car", _mountain_car):
        jobs = list(product([problem], VARIANTS, seeds))
        with cached_on_disk(), ThreadPoolExecutor(threads) as pool:
            bar = {"desc": problem, "total": len(jobs), "leave": False, "disable": not progress}
            done = iter(list(progress_bar(pool.map(fit, jobs), **bar)))
        yield stage({name: [next(done) for _ in seeds] for name in VARIANTS})
    yield _repairs(seeds, device, cores)


def _maze(runs: dict[str, list[Fitted]]) -> Results:
    regret = {name: np.array([x.regret for x in each]) for name, each in runs.items()}
    mazes = [x.problem for x in runs["lp-advantage"] if isinstance(x.problem, Maze)]
    best, random = (
        np.array([f(x).sum() for x in mazes]) for f in (Maze.optimum, Maze.random_return)
    )
    seconds = _seconds(runs)
    others = np.minimum(seconds["lp-supervised"], seconds["lp-bellman"])
    gained = [mean(1 - regret[x] * mazes[0].starts / (best - random)) for x in FITTERS]
    measures = {f"regret {name}": mean(x) for name, x in regret.items()} | {
        "optimum": mean(best),
        "random": mean(random),
        "least gained": min(gained, key=lambda x: float(x.value)),
        "worst maze": certain(regret["lp-pairs"].max()),
        "cheapest": mean(seconds["lp-advantage"] / others),
    }
    return _compare("maze", runs, regret, "Regret per start", measures)


def _mountain_car(runs: dict[str, list[Fitted]]) -> Results:
    steps = {name: np.array([-x.returns.mean() for x in each]) for name, each in runs.items()}
    return _compare("mountain-car", runs, steps, "Steps to the goal", {})


def _compare(
    stem: str,
    runs: dict[str, list[Fitted]],
    cost: dict[str, np.ndarray],
    label: str,
    more: dict[str, Estimate],
) -> Results:
    """The measures are what `tree-advantage` saves over each of the others, seed by seed."""
    saved = {name: mean(x - cost["tree-advantage"]) for name, x in cost.items()}
    rivals = (saved[f"tree-{x}"] for x in ("supervised", "bellman", "all"))
    saved["best rival"] = min(rivals, key=lambda x: float(x.value))
    seconds = _seconds(runs)
    table = [["Fitter", f"{label}, mean (95% interval)", "Worst", "Fitting, s", "In all, s"]] + [
        [
            name,
            "{:.1f} ({:.1f} to {:.1f})".format(*mean(x)),
            f"{x.max():.1f}",
            f"{seconds[name].mean():.1f}",
            f"{np.mean([y.seconds for y in runs[name]]):.1f}",
        ]
        for name, x in cost.items()
    ]
    figure = figures.fitters(runs["lp-advantage"][0], cost, seconds, label)
    return Results(more | {f"{stem}, {name}": x for name, x in saved.items()}, stem, figure, table)


def _seconds(runs: dict[str, list[Fitted]]) -> dict[str, np.ndarray]:
    return {
        name: np.array([x.figures()["fit_seconds"] for x in each]) for name, each in runs.items()
    }


def _repairs(seeds: range, device: str, cores: int | None) -> Results:
    def makespans(projects: list[Project], **options: Any) -> np.ndarray:
        return np.array(
            [schedule(x, cores=cores, progress=False, **options).makespan for x in projects]
        )

    def guide(seed: int, changes: dict[str, Any]) -> ObliqueTree:
        training = [random_project(TRAINING_PROJECTS * seed + i) for i in range(TRAINING_PROJECTS)]
        options: dict[str, Any] = {"device": device, "cores": cores, "progress": False}
        options["settings"] = changes | {"explore.rounds": 5}
        return train_guide(training, cases=2 * TRAINING_PROJECTS, seed=seed, **options).guide

    excess = {}
    measures = {}
    table = [["Jobs", "Repairs", *(x[0] for x in figures.REPAIRS.values())]]
    for jobs in JOBS:
        projects = [random_project(PROJECTS * x + i, jobs) for x in seeds for i in range(PROJECTS)]
        found = {
            name: np.column_stack([makespans(projects, method=name, repairs=x) for x in BUDGETS])
            for name in figures.REPAIRS
        }
        best = np.column_stack([makespans(projects, repairs=LONGEST), *found.values()]).min(axis=1)
        excess[jobs] = each = {name: x / best[:, None] - 1 for name, x in found.items()}
        measures[f"excess {jobs}"] = mean(each["learned"][:, -1])
        for name in "random", "annealing":
            measures[f"over {name} {jobs}"] = mean((each[name] - each["learned"]).mean(axis=1))
        table += [
            [str(jobs), f"{budget:,}", *(f"{x[:, i].mean():.2%}" for x in each.values())]
            for i, budget in enumerate(BUDGETS)
        ]
    # On the largest projects, with a guide of each kind for each seed
    found_with = {
        name: np.array([makespans(projects, guide=guide(x, y), repairs=BUDGETS[1]) for x in seeds])
        for name, y in TERMS.items()
    }
    for name in "one-sided", "two-sided":
        measures[name] = mean(((found_with["none"] - found_with[name]) / best).mean(axis=1))
    return Results(measures, "repairs", figures.repairs(BUDGETS, excess), table)
