"""The command that prints inputs to try the others on."""

from collections.abc import Callable

import click

from hassle_jax.cli.options import choice


@click.command()
@click.argument(
    "name", type=choice("skier", "terrain", "patients", "patient-costs", "wafers", "project")
)
def example(name: str) -> None:
    """Print a made-up input for plan, diagnose, wafer or schedule."""
    from envs_jax.scheduling import format_project, random_project
    from envs_jax.sensing import examples, patients, wafers

    makers: dict[str, Callable[[], str]] = {
        "skier": examples.skier,
        "terrain": examples.terrain,
        "patients": patients.patients,
        "patient-costs": lambda: patients.COSTS,
        "wafers": lambda: wafers.synthetic_wafers().to_csv(),
        "project": lambda: format_project(random_project(10_000, strength=0.25)),
    }
    click.echo(makers[name](), nl=False)
