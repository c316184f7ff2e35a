"""Runs an experiment, and writes its figures and its report."""

import sys
from importlib import import_module
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from tqdm import tqdm

from envs_jax.errors import InputError
from envs_jax.overrides import look_up
from hassle_jax.catalog import choose_learner, choose_world
from hassle_jax.experiment import Experiment, Learner, experiments
from hassle_jax.report import style
from hassle_jax.report.behaviour import Behaviour
from hassle_jax.report.claims import Finding, judge, weigh
from hassle_jax.report.document import OFFICE_TERMS, Part, Report
from hassle_jax.report.pictures import Runs, Table, draw
from hassle_jax.report.scales import Scale
from hassle_jax.report.statistics import Estimate
from hassle_jax.report.summary import summarize
from hassle_jax.run.config import Config
from hassle_jax.run.extent import Extent
from hassle_jax.run.placement import Placement
from hassle_jax.run.results import Run
from hassle_jax.store import folder
from hassle_jax.store.folder import Occupied
from hassle_jax.trained.transfer import heir, inherited_state
from hassle_jax.training import Training


def reproduce(
    name: str,
    *,
    seeds: int | None = None,
    steps: int | None = None,
    out: str | Path | None = None,
    device: str = "auto",
    schedule: str = "auto",
    cores: int | None = None,
    progress: bool = True,
) -> Report:
    """Trains an experiment's learners, writes its figures and report, and returns the verdicts.

    Args:
        name: One of `experiments()`.
        seeds, steps: In place of the experiment's own. Seeds count from its `first_seed`.
        out: The folder; by default one under `runs`. The runs in it are reused or resumed.
            With `all`, it gets a folder for each experiment.
        device, schedule, cores, progress: As for `train`.
    """
    known = experiments()
    whole = look_up("experiment", name, known)
    if any(known[part].folder != whole.folder for part in whole.parts):
        options = {"device": device, "schedule": schedule, "cores": cores, "progress": progress}
        return _each_apart(whole, seeds, steps, out, options)
    parts = {part: known[part] for part in whole.parts or [name]}
    placement = Placement.choose(device, schedule, cores)
    if any(x.study for x in parts.values()) and (steps is not None or seeds == 1):
        raise InputError(f"{name} takes no --steps, and at least two seeds.")
    extents = {part: _extent(x, seeds, steps) for part, x in parts.items()}
    seeds = None if all(x.seeds == seeds for x in parts.values()) else seeds
    steps = None if all(x.steps == steps for x in parts.values()) else steps
    suffix = f"-{seeds}-seeds" * (seeds is not None) + f"-{steps}-steps" * (steps is not None)
    path = Path("runs", whole.folder + suffix) if out is None else folder.as_folder(out)
    report = _open_report(path, seeds, steps)
    for part, experiment in parts.items():
        if experiment.study:
            report.add(*_study(part, experiment, extents[part], path, device, cores, progress))
            report.write(path)
            continue
        runs: Runs = {}
        for key, learner in experiment.runs.items():
            if progress:
                print(f"{part}: {learner.legend}", file=sys.stderr)
            configs = _configs(learner, experiment, extents[part], placement)
            old = runs[learner.start_from][0].run if learner.start_from else None
            configs = [heir(x, old.config, "subpolicies") for x in configs] if old else configs
            training = Training(configs, placement, progress=progress)
            if old:
                training.runner.start_from(
                    [inherited_state(x, old, "subpolicies") for x in configs]
                )
            done = training.in_folder(folder.claim(path / "runs" / key, configs))
            runs[key] = list(map(Behaviour, done))
        tables = {}
        for stem, picture in experiment.figures.items():
            figure, tables[stem] = draw(picture, experiment, runs, path, progress)
            style.save_for_print(figure, path / stem)
        full = {key: min(experiment.steps, x.most_steps) for key, x in experiment.runs.items()}
        findings = [judge(claim, part, runs, full[claim.runs[0]]) for claim in experiment.claims]
        report.add(_describe(part, experiment, runs, tables), findings)
        report.write(path)
    return report.model_copy(update={"folder": path})


def _each_apart(
    whole: Experiment,
    seeds: int | None,
    steps: int | None,
    out: str | Path | None,
    options: dict[str, Any],
) -> Report:
    """Every part has the folder that it has alone, so that their runs are shared."""
    known, root = experiments(), Path("runs") if out is None else folder.as_folder(out)
    joint = Report(seeds=seeds, steps=steps, folder=root)
    if seeds == 1:
        raise InputError("Some of the experiments need at least two seeds.")
    for name in whole.parts:
        path = None if out is None else root / known[name].folder
        length = None if known[name].study else steps
        report = reproduce(name, seeds=seeds, steps=length, out=path, **options)
        joint.claims += report.claims
        joint.parts += report.parts
    return joint


def _study(
    name: str,
    x: Experiment,
    extent: Extent,
    path: Path,
    device: str,
    cores: int | None,
    progress: bool,
) -> tuple[Part, list[Finding]]:
    measures, tables = dict[str, Estimate](), {}
    stages = import_module(f"hassle_jax.studies.{x.study}").run(
        extent.seed_range, device, cores, progress
    )
    for found in tqdm(stages, name, len(x.captions), unit=" figures", disable=not progress):
        measures |= found.measures
        style.save_for_print(found.figure, path / found.stem)
        tables[found.stem] = found.table
    words = {"title": x.title, "introduction": x.introduction, "terms": x.terms or ""}
    part = Part(name=name, runs=[], figures=x.captions, tables=tables, **words)
    return part, [weigh(claim, name, measures[claim.measure], extent.seeds) for claim in x.claims]


def _extent(experiment: Experiment, seeds: int | None, steps: int | None) -> Extent:
    steps = experiment.steps if steps is None else steps
    seeds = experiment.seeds if seeds is None else seeds
    every = max(steps // experiment.intervals, 1)
    sizes = {"seeds": seeds, "first_seed": experiment.first_seed, "steps": steps, "every": every}
    return Extent.resolve(sizes)


def _configs(
    x: Learner, experiment: Experiment, most: Extent, placement: Placement
) -> list[Config]:
    sizes = {"seeds": min(most.seeds, x.most_seeds), "steps": min(most.steps, x.most_steps)}
    extent = Extent.resolve({"first_seed": most.first_seed, "every": most.every} | sizes)

    def config(map: str | None, settings: dict[str, Any]) -> Config:
        learner, world = choose_learner(x.agent), choose_world(x.env, map)
        return Config.choose(learner, world, x.preset, settings, placement.schedule, extent)

    if not x.on_cases:
        return [config(x.map, x.settings)]
    return [
        config(case.map, x.settings | case.settings).model_copy(
            update={"label": legend, "varied": {"case": legend}}
        )
        for legend, case in experiment.cases.items()
    ]


def _open_report(path: Path, seeds: int | None, steps: int | None) -> Report:
    """The folder's report so far. Its claims.json marks the folder as one that we may write to."""
    with folder.writing_to(path):
        if not (path / "claims.json").is_file():
            folder.require_free(path)
            path.mkdir(parents=True, exist_ok=True)
            Report(seeds=seeds, steps=steps).write(path)
        try:
            report = Report.model_validate_json((path / "claims.json").read_bytes())
        except ValidationError:
            raise Occupied(f"{path} holds a claims.json that this version did not write.") from None
    if (report.seeds, report.steps) != (seeds, steps):
        theirs = f"--seeds {report.seeds or 'as usual'} and --steps {report.steps or 'as usual'}"
        raise Occupied(f"{path} holds a reproduction with {theirs}.")
    return report


def _describe(name: str, experiment: Experiment, runs: Runs, tables: dict[str, Table]) -> Part:
    alone = {key: x for key, x in experiment.runs.items() if not x.on_cases}
    return Part(
        name=name,
        title=experiment.title,
        introduction=experiment.introduction,
        terms=experiment.terms or OFFICE_TERMS,
        measure=Scale.of([x.run for found in runs.values() for x in found]),
        runs=[[learner.legend, *_row(runs[key][0].run)] for key, learner in alone.items()],
        tables=tables,
        figures={stem: picture.caption for stem, picture in experiment.figures.items()},
    )


def _row(run: Run) -> list[str]:
    summary = summarize(run)
    form = ",.0f" if summary.measure is Scale.STEPS else ",.2f"
    median = "at least " * summary.censored + f"{summary.median:{form}}"
    mean = "at least " * bool(summary.goalless_seeds) + f"{summary.levels.mean():{form}}"
    return [
        f"{run.config.seeds:,}",
        f"{run.config.steps:,}",
        median,
        mean,
        str(len(summary.failed_seeds)),
    ]
