"""The `hassle-jax` command. Heavy imports wait until a command needs them."""

from pathlib import Path
from typing import Any

import click

import hassle_jax
from envs_jax._config.errors import InputError
from hassle_jax.cli import batch, maps, sensing, trained
from hassle_jax.cli.examples import example
from hassle_jax.cli.options import (
    ENV,
    given,
    goal_option,
    number,
    placement_options,
    report,
    report_run,
    set_option,
    training_options,
)

FROM_FILE = ["the file's"] * 3


class Commands(click.Group):
    """Turns expected failures into one line on standard error."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly
        except KeyboardInterrupt:
            ctx.exit(130)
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
@number("--seeds", "Runs per curve.", "the experiment's")
@number("--steps", "Steps per run.", "the experiment's")
@number("--first-seed", "The seeds count up from this one.", "the experiment's")
@click.option(
    "--out",
    metavar="DIR",
    show_default="under runs/",
    help="The folder; the runs in it are reused or resumed.",
)
@placement_options
def reproduce(**options: Any) -> None:
    """Make a paper's figures, and judge its claims.

    NAME is one of `hassle-jax list`. `all` makes every figure.
    """
    done = hassle_jax.reproduce(**given(options))
    where = "the folders under " * (options["name"] == "all")
    click.echo(f"{done}\nThe figures and report.md are in {where}{done.folder}")


@main.command()
@click.argument("agent")
@click.option("--env", default="office", metavar="NAME", help=ENV)
@click.option(
    "--map",
    metavar="FILE",
    help="A text or MovingAI map, or generated-SEED, in place of the environment's own.",
)
@goal_option
@click.option(
    "--preset",
    default="tuned",
    metavar="NAME",
    help="The settings to start from: tuned or paper. HASSLE also has fitted.",
)
@set_option
@click.option("--out", metavar="DIR", show_default="runs/AGENT-ENV-PRESET", help="The run folder.")
@training_options("10", "0", "1.5M")
def train(**options: Any) -> None:
    """Train one learner over many seeds.

    AGENT is hassle, hassle-lstm, maxq, q, linear, linear-hlo, mlp, mlp-hlo, or your own as
    FILE.py:NAME. Its curves, a figure and a checkpoint are stored in a run folder. The same command
    resumes a run that was stopped, and with --out, more steps or seeds extend it.
    """
    report_run(hassle_jax.train(under="runs", **options))


@main.command()
@click.argument("file", metavar="FILE.toml")
@click.option("--out", metavar="DIR", show_default="runs/FILE", help="The run folder.")
@click.option("--dry-run", is_flag=True, help="Only check the file, and estimate time and memory.")
@training_options(*FROM_FILE)
def sweep(file: str, dry_run: bool, out: str | None = None, **options: Any) -> None:
    """Train every seed of a grid or a random search.

    The same command resumes a sweep that was stopped, and more steps or seeds extend it.

    \b
        agent = "hassle"
        seeds = 10
        steps = 1_500_000
        [grid]
        "agent.low.temperature" = [0.02, 0.033, 0.05]
    """
    if dry_run:
        keys = {k: v for k, v in options.items() if k not in ("progress", "checkpoint_every")}
        return report(hassle_jax.dry_run(file, out=_named_after(file, out), **keys))
    result = hassle_jax.sweep(file, out=_named_after(file, out), **options)
    from hassle_jax.analysis.table_text import to_text

    rate = f"{result.facts.steps_per_second:,.0f} steps per second"
    report(
        to_text(hassle_jax.summary_table(result)), "", f"{rate}. The run folder is {result.folder}"
    )


@main.command()
@click.argument("file", metavar="FILE.toml|NAME")
@click.option("--out", metavar="DIR", show_default="runs/tune-FILE", help="The folder.")
@number("--generations", "Generations of the search.", "the file's")
@training_options(*FROM_FILE)
def tune(file: str, out: str | None = None, **options: Any) -> None:
    """Search settings with CMA-ES, and report on held-out seeds.

    NAME is an agent, for the search that makes its tuned preset. The same command resumes.
    """
    result = hassle_jax.tune(file, out=_named_after(file, out, "tune-"), **options)
    report(result, "", f"The settings are in {result.folder}/tuned.toml")


@main.command()
@click.argument("folders", metavar="DIR...", nargs=-1, required=True)
@click.option(
    "--out",
    metavar="DIR|FILE",
    show_default="DIR, or plots/ for several",
    help="A folder, or a .png, .pdf or .svg file.",
)
@click.option(
    "--threshold", type=float, show_default="twice the optimum", help="The level to time."
)
@click.option(
    "--against", metavar="LABEL", show_default="the best", help="The run to compare with."
)
def plot(folders: tuple[str, ...], out: str | None, **options: Any) -> None:
    """Draw the curves of run folders, and print their summary table."""
    from hassle_jax.analysis import table_text
    from hassle_jax.store import sources
    from hassle_jax.store.folder import as_folder, writing_to
    from hassle_jax.training import reports as files

    runs = sources.gather(folders)
    summary = hassle_jax.summary_table(runs, **options)
    path = as_folder(out if out is not None else folders[0] if len(folders) == 1 else "plots")
    with writing_to(path):
        written = files.write(runs, summary, path)
    click.echo(f"{table_text.to_text(summary)}\n\nWrote {', '.join(map(str, written))}")


@main.command()
@click.argument("folders", metavar="DIR...", nargs=-1, required=True)
@click.option("--out", metavar="DIR", required=True, help="The joint run folder.")
def merge(folders: tuple[str, ...], out: str) -> None:
    """Join run folders that hold different seeds of the same settings."""
    click.echo(f"{hassle_jax.merge(folders, out)!r}"[1:-1] + f", in {out}")


@main.command()
@click.argument("agent", default="hassle")
@click.option("--env", default="office", metavar="NAME", help=ENV)
@click.option("--preset", default="tuned", metavar="NAME", help="The values to show.")
@set_option
def settings(agent: str, env: str, preset: str, settings: dict[str, str]) -> None:
    """List the settings of AGENT and of the environment that are in force.

    With --set, those in force after that change.
    """
    from hassle_jax.registry.configs import list_settings

    for path, value, description in list_settings(agent, preset, settings, env):
        click.echo(f"{path:<32} {value!s:<10} {description}".rstrip())


@main.command()
@click.option("--env", metavar="FILE.py:NAME", help="An environment. gymnax:ID works too.")
@click.option("--agent", metavar="FILE.py:NAME", help="An agent. It is tried in that environment.")
def check(env: str | None, agent: str | None) -> None:
    """Say what is wrong with your own environment or agent."""
    if not (env or agent):
        raise click.UsageError("Give --env, --agent or both.")
    if env:
        click.echo(hassle_jax.check_env(env))
    if agent:
        click.echo(hassle_jax.check_agent(agent, env or "office"))


@main.command()
@click.argument("env", default="taxi")
@click.option("--agent", default="maxq", metavar="FILE.py:NAME", help="Your own task graph.")
@set_option
def survey(**options: Any) -> None:
    """Solve a MAXQ hierarchy exactly, and check its abstractions.

    ENV is taxi, taxi-fickle, taxi-fuel, two-rooms, or your own Mdp as FILE.py:NAME.
    """
    click.echo(hassle_jax.survey(**options))


for command in *maps.COMMANDS, *trained.COMMANDS, *sensing.COMMANDS, *batch.COMMANDS, example:
    main.add_command(command)


def _named_after(file: str, out: str | None, prefix: str = "") -> str | Path:
    return Path("runs", prefix + Path(file).stem) if out is None else out
