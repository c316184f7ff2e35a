"""Runs an experiment, and writes its figures and its report."""

from collections.abc import Collection
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from envs_jax._config.errors import InputError
from envs_jax._config.overrides import look_up
from hassle_jax.analysis.scales import Scale
from hassle_jax.analysis.statistics import Estimate
from hassle_jax.analysis.summary import summarize
from hassle_jax.common.config import Config
from hassle_jax.common.extent import Extent
from hassle_jax.common.progress import progress_bar, say
from hassle_jax.common.results import Run
from hassle_jax.papers.claims import Finding, judge, weigh
from hassle_jax.papers.document import OFFICE_TERMS, PAPER_TERMS, Part, Report
from hassle_jax.papers.experiment import Experiment, Learner, experiments
from hassle_jax.papers.pictures import Drawing, Runs, draw
from hassle_jax.plots import style
from hassle_jax.registry.catalog import choose_learner, choose_world
from hassle_jax.registry.configs import configure
from hassle_jax.run.placement import Placement
from hassle_jax.store import folder
from hassle_jax.store.folder import Occupied
from hassle_jax.trained.behaviour import Behaviour
from hassle_jax.trained.transfer import heir, inherited_state
from hassle_jax.training.session import Training


class Sizes(NamedTuple):
    """What the user asks for in place of an experiment's own."""

    seeds: int | None = None
    steps: int | None = None
    first_seed: int | None = None

    def departures(self, parts: Collection[Experiment]) -> "Sizes":
        """Without those that the experiments have anyway."""
        usual = (
            {n or x.seeds for x in parts for n in [y.seeds for y in x.runs.values()] or [None]},
            {x.steps for x in parts},
            {x.first_seed for x in parts},
        )
        return Sizes(*(None if own == {x} else x for x, own in zip(self, usual, strict=True)))

    @property
    def suffix(self) -> str:
        forms = "-{}-seeds", "-{}-steps", "-from-seed-{}"
        return "".join(form.format(x) for form, x in zip(forms, self, strict=True) if x is not None)


def reproduce(
    name: str,
    *,
    seeds: int | None = None,
    steps: int | None = None,
    first_seed: int | None = None,
    out: str | Path | None = None,
    device: str = "auto",
    schedule: str = "auto",
    cores: int | None = None,
    progress: bool = True,
) -> Report:
    """Trains an experiment's learners, writes its figures and report, and returns the verdicts.

    Args:
        name: One of `experiments()`.
        seeds, steps, first_seed: In place of the experiment's own, for every learner.
        out: The folder; by default one under `runs`. The runs in it are reused or resumed.
            With `all`, it gets a folder for each experiment.
        device, schedule, cores, progress: As for `train`.
    """
    known = experiments()
    whole = look_up("experiment", name, known)
    given = Sizes(seeds, steps, first_seed)
    if any(known[part].folder != whole.folder for part in whole.parts):
        options = {"device": device, "schedule": schedule, "cores": cores, "progress": progress}
        return _each_apart(whole, given, out, options)
    parts = {part: known[part] for part in whole.parts or [name]}
    placement = Placement.choose(device, schedule, cores)
    if any(x.study for x in parts.values()) and (steps is not None or seeds == 1):
        raise InputError(f"{name} takes no --steps, and at least two seeds.")
    extents = {part: _extent(x, given) for part, x in parts.items()}
    given = given.departures(parts.values())
    path = Path("runs", whole.folder + given.suffix) if out is None else folder.as_folder(out)
    report = _open_report(path, given)
    with placement.as_default():
        for part, x in parts.items():
            if x.study:
                report.add(*_study(part, x, extents[part], path, device, cores, progress))
            else:
                runs = _train(part, x, given, path, placement, progress)
                drawings = {stem: draw(y, x, runs, path, progress) for stem, y in x.figures.items()}
                for stem, drawing in drawings.items():
                    drawing.save(path / stem)
                full = {key: min(x.steps, learner.most_steps) for key, learner in x.runs.items()}
                findings = [judge(claim, part, runs, full[claim.runs[0]]) for claim in x.claims]
                report.add(_describe(part, x, runs, drawings), findings)
            report.write(path)
    return report.model_copy(update={"folder": path})


def _train(
    name: str, x: Experiment, given: Sizes, path: Path, placement: Placement, progress: bool
) -> Runs:
    runs: dict[str, list[Run]] = {}
    for key, learner in x.runs.items():
        if progress:
            say(f"{name}: {learner.name}")
        configs = _configs(learner, x, given, placement)
        old = runs[learner.start_from][0] if learner.start_from else None
        configs = [heir(c, old.config, "subpolicies") for c in configs] if old else configs
        training = Training(configs, placement, progress=progress)
        if old:
            training.runner.start_from([inherited_state(c, old, "subpolicies") for c in configs])
        try:
            runs[key] = training.in_folder(folder.claim(path / "runs" / key, training.configs))
        except Occupied as error:  # its advice is for `train`, which takes settings
            raise Occupied(error.problem, f", or move {path} elsewhere") from error
    scale = Scale(x.measure or Scale.of([run for found in runs.values() for run in found]))
    return {key: [Behaviour(run, scale) for run in found] for key, found in runs.items()}


def _each_apart(
    whole: Experiment, given: Sizes, out: str | Path | None, options: dict[str, Any]
) -> Report:
    """Every part has the folder that it has alone, so that their runs are shared."""
    known, root = experiments(), Path("runs") if out is None else folder.as_folder(out)
    joint = Report(**given._asdict(), folder=root)
    if given.seeds == 1:
        raise InputError("Some of the experiments need at least two seeds.")
    for name in whole.parts:
        path = None if out is None else root / known[name].folder
        sizes = given._replace(steps=None) if known[name].study else given
        report = reproduce(name, out=path, **sizes._asdict(), **options)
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
    stages = import_module(f"hassle_jax.papers.studies.{x.study}").run(
        extent.seed_range, device, cores, progress
    )
    for found in progress_bar(
        stages, desc=name, total=len(x.captions), unit=" figures", disable=not progress
    ):
        measures |= found.measures
        style.save_for_print(found.figure, path / found.stem)
        tables[found.stem] = found.table
    words = {"title": x.title, "introduction": x.introduction, "terms": x.terms or ""}
    part = Part(name=name, runs=[], figures=x.captions, tables=tables, **words)
    return part, [weigh(claim, name, measures[claim.measure], extent.seeds) for claim in x.claims]


def _extent(experiment: Experiment, given: Sizes) -> Extent:
    sizes = {k: getattr(experiment, k) if x is None else x for k, x in given._asdict().items()}
    return Extent.resolve(sizes | {"every": max(sizes["steps"] // experiment.intervals, 1)})


def _configs(
    x: Learner, experiment: Experiment, given: Sizes, placement: Placement
) -> list[Config]:
    most = _extent(experiment, given._replace(seeds=given.seeds or x.seeds))
    sizes = {"seeds": min(most.seeds, x.most_seeds), "steps": min(most.steps, x.most_steps)}
    extent = Extent.resolve({"first_seed": most.first_seed, "every": most.every} | sizes)

    def config(map: str | None, settings: dict[str, Any], optional: dict[str, Any]) -> Config:
        learner, world = choose_learner(x.agent), choose_world(x.env, map)
        return configure(learner, world, x.preset, settings, placement.schedule, extent, optional)

    if not x.on_cases:
        return [config(x.map, x.settings, {})]
    # A variant may change a mechanism that one of the cases does not use.
    return [
        config(case.map, case.settings, x.settings).model_copy(
            update={"label": legend, "varied": {"case": legend}}
        )
        for legend, case in experiment.cases.items()
    ]


def _open_report(path: Path, given: Sizes) -> Report:
    """The folder's report so far. Its claims.json marks the folder as one that we may write to."""
    with folder.writing_to(path):
        if not (path / "claims.json").is_file():
            folder.require_free(path)
            path.mkdir(parents=True, exist_ok=True)
            Report(**given._asdict()).write(path)
        try:
            report = Report.model_validate_json((path / "claims.json").read_bytes())
        except ValidationError:
            raise Occupied(f"{path} holds a claims.json that this version did not write.") from None
    if (report.seeds, report.steps, report.first_seed) != given:
        theirs = f"--seeds {report.seeds or 'as usual'} and --steps {report.steps or 'as usual'}"
        theirs += f", from seed {report.first_seed}" * (report.first_seed is not None)
        raise Occupied(f"{path} holds a reproduction with {theirs}.")
    return report


def _describe(name: str, experiment: Experiment, runs: Runs, drawings: dict[str, Drawing]) -> Part:
    alone = {key: x for key, x in experiment.runs.items() if not x.on_cases}
    scale = next(iter(runs.values()))[0].scale
    return Part(
        name=name,
        title=experiment.title,
        introduction=experiment.introduction,
        terms=experiment.terms or (PAPER_TERMS if scale is Scale.ACTIONS else OFFICE_TERMS),
        measure=scale,
        runs=[[learner.name, *_row(runs[key][0].run, scale)] for key, learner in alone.items()],
        tables={stem: x.table for stem, x in drawings.items() if x.table},
        figures={stem: picture.caption for stem, picture in experiment.figures.items()},
    )


def _row(run: Run, scale: Scale) -> list[str]:
    summary = summarize(run, scale)
    form = ",.0f" if scale.counts_steps else ",.2f"
    median = "at least " * summary.censored + f"{summary.median:{form}}"
    mean = "at least " * bool(summary.goalless_seeds) + f"{summary.levels.mean():{form}}"
    return [
        f"{run.config.seeds:,}",
        f"{run.config.steps:,}",
        median,
        mean,
        str(len(summary.failed_seeds)),
    ]
