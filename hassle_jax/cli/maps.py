"""The commands for maps."""

import json

import click

from hassle_jax.cli.options import goal_option, json_option, set_option

FORMS = {
    "goal": "row {0[0]}, column {0[1]}",
    "optimal_steps": "{:,.2f}",
    "random_walk_success": "{:.4f}",
}


@click.command()
@click.argument("map", default="office")
@goal_option
@set_option
@click.option(
    "--random-walk/--no-random-walk", default=True, help="That figure is slow on a large map."
)
@json_option
def inspect(
    map: str, goal: str | None, settings: dict[str, str], random_walk: bool, as_json: bool
) -> None:
    """Print the exact figures of a map.

    MAP is a text or MovingAI file, office, office-aliased, generated-SEED or generated-SEED-ROOMS.
    """
    from envs_jax.office import find_map
    from hassle_jax.analysis.inspection import figures

    found = figures(find_map(map, goal), settings, random_walk, progress=True)
    if as_json:
        return click.echo(json.dumps(dict(found)))
    for name, value in found:
        if value is not None:
            click.echo(f"{name.replace('_', ' '):<20} {FORMS.get(name, '{:,}').format(value)}")


@click.command("map")
@click.argument("name")
@goal_option
def print_map(name: str, goal: str | None) -> None:
    """Print a map as text, to save and edit.

    NAME is office, office-aliased, generated-SEED, generated-SEED-ROOMS or a MovingAI file.
    """
    from envs_jax.office import find_map

    click.echo("\n".join(find_map(name, goal).rows))


COMMANDS = inspect, print_map
