"""Draws the figures that an experiment names."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from envs_jax.office import Office
from hassle_jax.analysis import statistics
from hassle_jax.analysis.scales import median_row
from hassle_jax.analysis.summary import summarize
from hassle_jax.common.progress import say
from hassle_jax.common.results import Run
from hassle_jax.papers import peer, race, readings, returns
from hassle_jax.papers.experiment import Experiment, Picture
from hassle_jax.papers.ratios import Ratios
from hassle_jax.papers.trajectories import trajectories
from hassle_jax.plots import style
from hassle_jax.plots.comparison import Line, compare, numbers
from hassle_jax.registry.configs import loop_of
from hassle_jax.store import files, outputs
from hassle_jax.trained.behaviour import Behaviour
from hassle_jax.trained.specialists import specialists

Runs = dict[str, list[Behaviour]]  # by learner
Table = list[list[str]]


class Drawing(NamedTuple):
    figure: Figure
    table: Table | None = None  # for the report
    numbers: pd.DataFrame | None = None  # for a file beside the figure

    def save(self, stem: Path) -> None:
        style.save_for_print(self.figure, stem)
        if self.numbers is not None:
            text = self.numbers.to_csv(index=False, float_format="%.8g", lineterminator="\n")
            outputs.write_text(stem.with_suffix(".csv"), text.rstrip())


def draw(
    picture: Picture, experiment: Experiment, runs: Runs, path: Path, progress: bool
) -> Drawing:
    shown = [(experiment.runs[key], [x.run for x in runs[key]]) for key in picture.runs]
    first, kind, title = runs[picture.runs[0]][0], picture.kind, picture.title
    if kind == "ratios":
        ratios = Ratios({x.legend: found for x, found in shown})
        return Drawing(ratios.draw(title), ratios.rows())
    if kind == "race":
        racers = [race.Racer.of_run(x.legend, run) for x, (run,) in shown]
        racers += _peers(peer.PqnSettings.model_validate(experiment.pqn), first.run, path, progress)
        optimum = statistics.optimum(first.run)
        return Drawing(race.draw(racers, optimum, title), race.rows(racers, optimum))
    if kind in ("trajectories", "specialists"):
        row, show = median_row(first.run), trajectories if kind == "trajectories" else specialists
        return Drawing(show(first, row, f"{title} (median run, seed {first.run.curves.seed[row]})"))
    lines = [Line(run, x.name, getattr(style, x.colour.upper()), x.dashes) for x, (run,) in shown]
    if kind == "returns":
        return Drawing(returns.draw(lines, title))
    if kind == "readings":
        rows = [
            readings.Reading(x.choice, x.legend, summarize(y, first.scale)) for x, (y,) in shown
        ]
        figure = readings.draw(rows, title)
    else:
        figure = compare(lines, title, first.scale, average=kind == "averages")
    return Drawing(figure, numbers=numbers(lines, first.scale))


def _peers(s: peer.PqnSettings, like: Run, path: Path, progress: bool) -> list[race.Racer]:
    """PQN on the same world, seeds and steps. It is trained once, and only if rejax is at hand."""
    file, config = path / "runs" / "pqn.json", like.config
    beside = config.program.get("hash", "")
    if file.is_file():
        with files.reading(file, "Delete it, and it is trained again."):
            run = peer.PeerRun.model_validate_json(file.read_bytes())
        if (run.settings, run.beside) == (s, beside):
            say(f"{file} holds PQN's run already. Delete it to train again.")
            return [race.Racer.of_peer(run)]
    if not peer.available():
        say("PQN is left out. For it, install hassle-jax with the extra `bench`.")
        return []
    if progress:
        say("Training PQN, which shows no progress.")
    env = loop_of(config).env
    assert isinstance(env, Office)
    run = peer.train(env, s, config.seed_range, config.steps, len(config.stops))
    run.beside = beside
    outputs.write_text(file, run.model_dump_json())
    return [race.Racer.of_peer(run)]
