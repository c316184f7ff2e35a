"""The commands for batch value fitting and scheduling."""

import json
from pathlib import Path
from typing import Any

import click

import hassle_jax
from envs_jax._config.errors import InputError
from hassle_jax.cli.options import (
    choice,
    cores_option,
    device_option,
    given,
    json_option,
    number,
    progress_option,
    seed_option,
    set_option,
    show_with_picture,
    work_options,
)


@click.command()
@click.argument("problem", metavar="maze|mountain-car")
@click.option("--fitter", default="lp-advantage", metavar="NAME", help="One of those above.")
@click.option(
    "--start",
    "starts",
    type=int,
    multiple=True,
    show_default="16, 50 and 83",
    help="A training start, 0 to 99; may be repeated.",
)
@click.option("--out", metavar="FILE", show_default="runs/PROBLEM-FITTER.png", help="The picture.")
@set_option
@seed_option
@device_option
@progress_option
@json_option
def fit(as_json: bool, out: str | None, **options: Any) -> None:
    """Explore and fit a value function in turn.

    \b
    Trees: tree-supervised, tree-bellman, tree-advantage, tree-all
    Kernel programs: lp-supervised, lp-bellman, lp-advantage, lp-pairs
    Others: mart, network
    """
    out = out or "runs/{problem}-{fitter}.png".format(**options).lower()
    show_with_picture(lambda: hassle_jax.fit_values(**given(options)), out, as_json)


@click.command()
@click.argument("project", metavar="FILE.sm")
@click.option(
    "--method",
    type=choice("learned", "random", "annealing"),
    default="learned",
    help="How a repair is chosen.",
)
@click.option(
    "--guide",
    metavar="FILE.json",
    show_default="the one shipped",
    help="A value function from train-guide.",
)
@number("--repairs", "The most repairs.", "400,000 for 30 jobs, 1.6M for 120")
@click.option("--seconds", type=float, help="Search for this long instead.")
@click.option(
    "--out", metavar="FILE", show_default="runs/schedule-FILE.png", help="The Gantt chart."
)
@click.option("--chart/--no-chart", default=True, help="Draw the Gantt chart.")
@seed_option
@cores_option
@progress_option
@json_option
def schedule(as_json: bool, out: str | None, chart: bool, **options: Any) -> None:
    """Schedule a project by repair, check it, and draw it.

    FILE.sm is a single-mode PSPLIB file. `hassle-jax example project` prints one.
    """
    if out and not chart:
        raise InputError("--out names the chart, and --no-chart draws none. Leave one out.")
    out = out or f"runs/schedule-{Path(options['project']).stem}.png"
    show_with_picture(
        lambda: hassle_jax.schedule(**given(options)), out if chart else None, as_json
    )


@click.command()
@click.argument("projects", metavar="[DIR]", required=False)
@click.option("--out", metavar="FILE.json", required=True, help="The file to write.")
@number("--cases", "Problems to make of the projects.", "400, or fewer past 60 jobs")
@set_option
@work_options
def train_guide(as_json: bool, **options: Any) -> None:
    """Learn a value function for schedule --guide.

    It learns from the .sm files under DIR, or else from generated projects, as the shipped one did.
    """
    done = hassle_jax.train_guide(**given(options))
    click.echo(json.dumps(done.figures()) if as_json else f"{done}\nThe guide is {options['out']}")


COMMANDS = fit, schedule, train_guide
