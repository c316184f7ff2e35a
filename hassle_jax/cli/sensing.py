"""The commands for paying for information."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

import hassle_jax
from hassle_jax.cli.options import (
    choice,
    given,
    json_option,
    number,
    seed_option,
    set_option,
    show_with_picture,
    work_options,
)


@click.command()
@click.argument("model", metavar="FILE.pomdp")
@click.option(
    "--method", type=choice("mdp", "even", "chain"), default="even", help="The approximation."
)
@click.option("--sensors", metavar="FILE", help="Further entries, which add sensors.")
@click.option("--discount", type=float, show_default="the file's", help="From 0 to 1.")
@number("--episodes", "Episodes to simulate.", "1,000, or fewer if they are costly")
@number("--horizon", "The most steps of an episode.", "until the discount is 1e-4")
@work_options
def plan(as_json: bool, **options: Any) -> None:
    """Solve a POMDP approximately, and simulate the policy.

    The chain needs sensors that have a cost. Add them to the file like this:

    \b
        sensor: look 0.5
        S: look identity
    """
    done = hassle_jax.plan(**given(options))
    click.echo(json.dumps(done.figures()) if as_json else done)


@click.command()
@click.argument("table")
@click.option(
    "--label", metavar="COLUMN", required=True, help="The true class: a name, or a number from 1."
)
@click.option(
    "--costs",
    metavar="FILE",
    required=True,
    help="A CSV file of test,cost or Turney's .expense or .cost.",
)
@click.option(
    "--misdiagnosis",
    metavar="COST|FILE",
    show_default="three times all tests",
    help="The cost of any error, or a CSV matrix of true classes by diagnoses.",
)
@click.option("--threshold", type=float, help="Makes two classes: positive from this value up.")
@click.option(
    "--method",
    type=choice("auto", "exact", "greedy", "rbf"),
    multiple=True,
    show_default="exact if small, else rbf",
    help="May be repeated. The first gives the tree.",
)
@click.option(
    "--chances",
    type=choice("counts", "naive-bayes"),
    default="counts",
    help="How probabilities are estimated.",
)
@number("--bins", "Most results of a numeric test.", "3")
@number("--splits", "Times that a third of the rows is held out.", "20, or fewer past 3,000 rows")
@click.option(
    "--nodes", type=click.IntRange(0, 10_000), default=20, help="Tests to unfold in the tree."
)
@set_option
@work_options
def diagnose(as_json: bool, nodes: int, misdiagnosis: str | None, **options: Any) -> None:
    """Learn which tests are worth their cost, from past cases.

    TABLE is a CSV file with a row for each case. Its columns that have a cost are the tests.
    """
    stakes: Any = misdiagnosis
    with suppress(TypeError, ValueError):
        stakes = float(stakes)
    done = hassle_jax.diagnose(misdiagnosis=stakes, **given(options))
    click.echo(json.dumps(done.figures(nodes)) if as_json else done.text(nodes))


@click.command()
@click.argument("table")
@click.option("--value", default=10.0, help="What a good packaged chip earns.")
@click.option("--package-cost", default=3.0, help="The cost of packaging one die.")
@click.option("--test-cost", default=0.5, help="The cost of testing one die on the wafer.")
@number("--classes", "Classes of wafers in the failure model.", "chosen from the data")
@seed_option
@click.option("--out", metavar="FILE", show_default="runs/wafer-TABLE.png", help="The picture.")
@json_option
def wafer(as_json: bool, out: str | None, **options: Any) -> None:
    """Learn which dice are worth testing, from past wafers.

    TABLE is a CSV file with the columns wafer,x,y,pass, or with a column for each die.
    """
    out = out or f"runs/wafer-{Path(options['table']).stem}.png"
    show_with_picture(lambda: hassle_jax.screen_wafers(**given(options)), out, as_json)


COMMANDS = plan, diagnose, wafer
