"""Searches settings with CMA-ES, and judges the result on seeds that the search never saw."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from cmaes import CMA

from envs_jax._config.errors import InputError
from hassle_jax.analysis import statistics
from hassle_jax.analysis.scales import Scale
from hassle_jax.analysis.table_text import to_text
from hassle_jax.common.config import Config
from hassle_jax.common.extent import MAX_SEEDS, Extent
from hassle_jax.common.progress import say
from hassle_jax.common.recipes import FOLDER
from hassle_jax.common.results import Run, Sweep
from hassle_jax.plots.tables import summary_table
from hassle_jax.registry import own_code as code
from hassle_jax.run.processes import Processes
from hassle_jax.search.files import CHOICES, Source, TuningFile
from hassle_jax.search.locating import located_in
from hassle_jax.search.points import Point, Space, distinct
from hassle_jax.store import folder, outputs
from hassle_jax.training.session import Training

INTERVALS = 6  # of a candidate's run; its cost is from the second half of them
TIMED_INTERVALS = 150  # with a threshold


@dataclass(frozen=True)
class Tuning:
    """`str` gives the settings and the held-out table."""

    settings: dict[str, float]  # the last mean of the search distribution
    costs: np.ndarray  # f64[generations, population]
    held_out: Sweep  # on each point of the grid, the preset as it was and as it was tuned
    folder: Path | None
    threshold: float | None = None

    def __str__(self) -> str:
        seeds = self.held_out[0].config.seed_range
        runs, cases = self.held_out.runs, len(self.held_out) // 2
        pairs = zip(runs[:cases], runs[cases:], strict=True)
        table = to_text(
            pd.concat(
                summary_table(x, against=x[0].config.label, threshold=self.threshold) for x in pairs
            )
        )
        lines = _assignments(self.settings)
        return "\n".join([*lines, "", f"On the held-out seeds {seeds[0]} to {seeds[-1]}:", table])


def recipes() -> dict[str, Path]:
    """The tuning files that ship with the package, by name."""
    return {path.stem: path for path in sorted((FOLDER / "tuning").glob("*.toml"))}


def tune(
    source: Source,
    *,
    out: str | Path | None = None,
    checkpoint_every: float | None = None,
    progress: bool = True,
    **keys: Any,
) -> Tuning:
    """Tunes the settings under `[tune]`, starting from the preset.

    Args:
        source: A tuning file, the name of one that ships, or a mapping with the same keys.
        out: A folder. Each generation is stored in it as a sweep, so the same call resumes.
        checkpoint_every, progress, keys: As for `sweep`.
    """
    if isinstance(source, str) and not Path(source).is_file():
        source = recipes().get(source, source)
    path = None if out is None else folder.as_folder(out)
    with located_in(source, keys):
        study = TuningFile.read(source, keys)
        with study.placement.as_default():
            space = Space(study, study.tune, study.population)
            final = study.extent(seeds=study.held_out_seeds)
            middle = {path: space.value(path, span, 0.5) for path, span in study.tune.items()}
            space.require_effect(middle, space.configs(middle, final))
            before = [_named(config, "start") for config in distinct(space.configs({}, final))]
    with study.placement.as_default():
        return _search(study, space, before, path, checkpoint_every, progress)


def _search(
    study: TuningFile,
    space: Space,
    before: list[Config],
    path: Path | None,
    checkpoint_every: float | None,
    progress: bool,
) -> Tuning:
    """`before` are the runs of the preset as it is, on the held-out seeds."""
    final = study.extent(seeds=study.held_out_seeds)
    Training(before, space.placement, checkpoint_every)  # refuses now what it would refuse last
    processes = Processes(alone=path is None)
    progress &= processes.leads
    if path is not None and not (path / _generation(0)).is_dir():
        with folder.writing_to(path):
            processes.leader(lambda: folder.require_free(path))

    def run(configs: Sequence[Config], name: str, report: bool) -> list[Run]:
        training = Training(configs, space.placement, checkpoint_every, progress and report)
        if path is None:
            return training.in_memory()
        # A generation that grew would lead to other candidates in the next.
        return training.in_folder(
            folder.claim(path / name, training.configs, extend=report), report
        )

    def settings(position: np.ndarray) -> Point:
        pairs = zip(study.tune.items(), position.tolist(), strict=True)
        return {name: space.value(name, span, x) for (name, span), x in pairs}

    optimizer, costs = _optimizer(study, space, before), []
    for generation in range(study.generations):
        # Held-out seeds are fewer than MAX_SEEDS, so the search's begin beyond them.
        first_seed = study.first_seed + MAX_SEEDS + generation * study.seeds
        every = -(-study.steps // (INTERVALS if study.threshold is None else TIMED_INTERVALS))
        extent = Extent.resolve(
            {"seeds": study.seeds, "first_seed": first_seed, "steps": study.steps, "every": every}
        )
        positions = [optimizer.ask() for _ in range(study.population)]
        candidates = [distinct(space.configs(settings(x), extent)) for x in positions]
        configs = distinct([config for candidate in candidates for config in candidate])
        scale = Scale.of(done := run(configs, _generation(generation), False))
        found = {
            x.config.label: cost(x, scale)
            if study.threshold is None
            else delay(x, scale, study.threshold)
            for x in done
        }
        costs.append([np.mean([found[c.label] for c in candidate]) for candidate in candidates])
        optimizer.tell(list(zip(positions, costs[-1], strict=True)))
        if progress:
            news = _standings(np.percentile(costs[-1], [0, 50]), scale, done[0], study)
            say(f"Generation {generation + 1} of {study.generations}: {news}")
    tuned = settings(optimizer.mean)
    after = [_named(config, "result", tuned) for config in distinct(space.configs(tuned, final))]
    held_out = Sweep(run(before + after, f"held-out-after-{study.generations:03}", True))
    if path is not None:
        processes.leader(lambda: _write(path / "tuned.toml", study, tuned))
    return Tuning(tuned, np.array(costs), held_out, path, study.threshold)


def cost(run: Run, scale: Scale = Scale.STEPS) -> float:
    """The mean log of steps per goal over the optimum, in the second half of a run.

    A seed that diverged counts as reaching no goal. With no known optimum, it is minus the return.
    """
    curves = run.curves
    if scale is not Scale.STEPS:
        return -float(scale.values(statistics.pooled(curves, 1))[:, len(curves.step) // 2 :].mean())
    diverged = np.isin(curves.seed, run.facts.diverged_seeds)[:, None]
    rates = curves._replace(goals=curves.goals * ~diverged).steps_per_goal
    late = rates[:, len(curves.step) // 2 :]
    return float(np.log(late / (run.facts.optimal_steps or 1)).mean())


def delay(run: Run, scale: Scale, threshold: float) -> float:
    """The log of the mean number of steps in intervals that fall short of the threshold."""
    spans = statistics.pooled(run.curves, 1)
    short = ~scale.reached(spans, threshold) @ (spans.end - spans.start)
    tie_break = 1e-3 * np.arcsinh(scale.costs(run).mean())  # among those that never get there
    return float(np.log1p(short.mean()) + tie_break)


def _standings(costs: np.ndarray, scale: Scale, run: Run, study: TuningFile) -> str:
    if study.threshold is not None:
        best, median = np.exp(costs)
        return f"the best candidate falls short for {best:,.0f} steps, the median one {median:,.0f}"
    best, median = np.exp(costs) if scale is Scale.STEPS else -costs
    steps = " times the optimum" if run.facts.optimal_steps else " steps per goal"
    verb, unit = ("takes", steps) if scale is Scale.STEPS else ("earns", "")
    return f"the best candidate {verb} {best:,.2f}{unit}, the median one {median:,.2f}"


def _optimizer(study: TuningFile, space: Space, before: Sequence[Config]) -> CMA:
    if len(study.tune) < 2:
        raise InputError("The tuner needs two or more settings. For one, sweep a [grid] of values.")
    start = space.defaults | {k: x for run in reversed(before) for k, x in run.settings.items()}
    return CMA(
        mean=np.array([span.position(start[path]) for path, span in study.tune.items()]),
        sigma=study.spread,
        bounds=np.tile([0.0, 1.0], (len(study.tune), 1)),
        population_size=study.population,
        seed=study.sample_seed,
    )


def _named(config: Config, name: str, hidden: Mapping[str, Any] | None = None) -> Config:
    """Puts a word in place of the tuned settings, which would make a label unreadable."""
    varied = {k: v for k, v in config.varied.items() if k not in (hidden or {})}
    parts = [x for x in config.label.split(", ") if x.partition("=")[0] not in (hidden or {})]
    update = {"label": ", ".join([*parts, name]), "varied": varied | {"search": name}}
    return config.model_copy(update=update)


def _generation(index: int) -> str:
    return f"generation-{index + 1:03}"


def _write(path: Path, study: TuningFile, tuned: Point) -> None:
    """A sweep file for the tuned settings."""

    def located(name: str, value: Any) -> Any:
        if isinstance(value, list) and name in CHOICES:
            return [located(name, x) for x in value]
        if name == "map" and (study.home / value).is_file():
            return str((study.home / value).resolve())
        return code.absolute(value, study.home) if name in ("agent", "env") else value

    top = {x: located(x, y) for x in (*CHOICES, "steps") if (y := getattr(study, x)) is not None}
    grid = {name: located(name, values) for name, values in study.grid.items()}
    lines = [*_assignments(top), "", "[settings]", *_assignments(study.settings | tuned)]
    lines += ["", "[grid]", *_assignments(grid)] * bool(grid)
    outputs.write_text(path, "\n".join(lines))


def _assignments(values: Mapping[str, Any]) -> list[str]:
    """JSON's numbers, strings and lists are TOML's too."""
    return [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in values.items()]
