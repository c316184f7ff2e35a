"""The `hassle-jax` command. Heavy imports wait until a command needs them."""

import json
from typing import Any

import click

import hassle_jax
from envs_jax.errors import InputError
from hassle_jax.cli.options import WholeNumber, progress_option, schedule_option, set_option

NUMBER = WholeNumber()


class Commands(click.Group):
    """Turns expected failures into one line on standard error."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly
        except (InputError, OSError) as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(2 if isinstance(error, InputError) else 1)


@click.group(
    cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True}
)
@click.version_option(hassle_jax.__version__)
def main() -> None:
    """Hierarchical reinforcement learning in JAX."""


@main.command("list")
def list_experiments() -> None:
    """List the experiments that can be reproduced."""
    for name, experiment in hassle_jax.experiments().items():
        click.echo(f"{name:<14} {experiment.title}")


@main.command()
@click.argument("name")
@click.option("--seeds", type=NUMBER, show_default="the experiment's", help="Runs per curve.")
@click.option("--steps", type=NUMBER, show_default="the experiment's", help="Steps per run.")
@click.option(
    "--out",
    metavar="DIR",
    show_default="under runs/",
    help="The folder; finished runs in it are reused.",
)
@schedule_option
@progress_option
def reproduce(**options: Any) -> None:
    """Make a paper's figures, and judge its claims.

    NAME is one of `hassle-jax list`.
    """
    report = hassle_jax.reproduce(**options)
    click.echo(f"{report}\nThe figures and report.md are in {report.folder}")


@main.command()
@click.argument("agent")
@click.option("--env", default="office", metavar="office|office-aliased", help="The environment.")
@click.option("--map", metavar="FILE", help="A map to use in place of the environment's own.")
@click.option(
    "--preset", default="tuned", metavar="paper|tuned", help="The settings to start from."
)
@set_option
@click.option("--seeds", type=NUMBER, default=10, help="Number of seeds.")
@click.option("--first-seed", type=NUMBER, default=0, help="The seeds count up from this one.")
@click.option("--steps", type=NUMBER, default=1_500_000, help="Steps per seed; 1.5M works too.")
@click.option(
    "--every", type=NUMBER, show_default="steps / 100", help="Steps per reporting interval."
)
@click.option("--out", metavar="DIR", show_default="runs/AGENT-ENV-PRESET", help="The run folder.")
@schedule_option
@click.option("--cores", type=int, show_default="all", help="Most cores for the nested schedule.")
@progress_option
def train(**options: Any) -> None:
    """Train one learner over many seeds.

    AGENT is hassle, hassle-lstm, linear, linear-hlo, mlp or mlp-hlo. Its curves, a figure and a
    checkpoint are stored in a run folder.
    """
    run = hassle_jax.train(under="runs", **options)
    click.echo(hassle_jax.summarize(run))
    click.echo(f"  steps per second       {run.facts.steps_per_second:,.0f}")
    click.echo(f"  run folder             {run.folder}")


@main.command()
@click.argument("map", default="office")
@set_option
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def inspect(map: str, settings: dict[str, str], as_json: bool) -> None:
    """Print the exact figures of a map.

    MAP is a file, or office or office-aliased.
    """
    figures = hassle_jax.inspect_map(map, settings, progress=True)
    if as_json:
        click.echo(json.dumps(figures))
    else:
        click.echo(f"states               {figures['states']:,}")
        click.echo(f"random walk success  {figures['random_walk_success']:.4f}")
        click.echo(f"optimal steps        {figures['optimal_steps']:,.2f}")


@main.command()
@click.argument("agent", default="hassle")
@click.option("--preset", default="tuned", metavar="paper|tuned", help="The values to show.")
def settings(agent: str, preset: str) -> None:
    """List every setting of AGENT and of the environment."""
    from hassle_jax.run.config import list_settings

    for path, value, description in list_settings(agent, preset, {}):
        click.echo(f"{path:<32} {value!s:<10} {description}")
