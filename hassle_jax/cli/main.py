"""The `hassle-jax` command. Heavy imports wait until a command needs them."""

import json
from pathlib import Path
from typing import Any

import click

import hassle_jax
from envs_jax.errors import InputError
from hassle_jax.cli.options import number, placement_options, set_option, training_options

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
@click.option(
    "--out",
    metavar="DIR",
    show_default="under runs/",
    help="The folder; the runs in it are reused or resumed.",
)
@placement_options
def reproduce(**options: Any) -> None:
    """Make a paper's figures, and judge its claims.

    NAME is one of `hassle-jax list`.
    """
    report = hassle_jax.reproduce(**{k: v for k, v in options.items() if v is not None})
    click.echo(f"{report}\nThe figures and report.md are in {report.folder}")


@main.command()
@click.argument("agent")
@click.option("--env", default="office", metavar="office|office-aliased", help="The environment.")
@click.option(
    "--map",
    metavar="FILE",
    help="A map file, or generated-SEED, in place of the environment's own.",
)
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

    AGENT is hassle, hassle-lstm, linear, linear-hlo, mlp or mlp-hlo. Its curves, a figure and a
    checkpoint are stored in a run folder. The same command resumes a run that was stopped, and
    with --out, more steps or seeds extend it.
    """
    run = hassle_jax.train(under="runs", **options)
    _report(
        hassle_jax.summarize(run),
        f"  steps per second       {run.facts.steps_per_second:,.0f}",
        f"  run folder             {run.folder}",
    )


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
        return _report(hassle_jax.dry_run(file, out=_named_after(file, out), **keys))
    result = hassle_jax.sweep(file, out=_named_after(file, out), **options)
    from hassle_jax.report.table_text import to_text

    rate = f"{result.facts.steps_per_second:,.0f} steps per second"
    _report(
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
    _report(result, "", f"The settings are in {result.folder}/tuned.toml")


@main.command()
@click.argument("folders", metavar="DIR...", nargs=-1, required=True)
@click.option(
    "--out",
    metavar="DIR|FILE",
    show_default="DIR, or plots/ for several",
    help="A folder, or a .png, .pdf or .svg file.",
)
@click.option(
    "--threshold", type=float, show_default="twice the optimum", help="Steps per goal to time."
)
@click.option(
    "--against", metavar="LABEL", show_default="the best", help="The run to compare with."
)
def plot(folders: tuple[str, ...], out: str | None, **options: Any) -> None:
    """Draw the curves of run folders, and print their summary table."""
    from hassle_jax.report import files, sources, table_text
    from hassle_jax.store.folder import as_folder, writing_to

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
@click.argument("map", default="office")
@set_option
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def inspect(map: str, settings: dict[str, str], as_json: bool) -> None:
    """Print the exact figures of a map.

    MAP is a file, office, office-aliased, generated-SEED or generated-SEED-ROOMS.
    """
    figures = hassle_jax.inspect_map(map, settings, progress=True)
    if as_json:
        click.echo(json.dumps(figures))
    else:
        click.echo(f"states               {figures['states']:,}")
        click.echo(f"random walk success  {figures['random_walk_success']:.4f}")
        click.echo(f"optimal steps        {figures['optimal_steps']:,.2f}")


@main.command("map")
@click.argument("name")
def print_map(name: str) -> None:
    """Print a map as text, to save and edit.

    NAME is office, office-aliased, generated-SEED or generated-SEED-ROOMS.
    """
    from hassle_jax.run.config import choose_map

    click.echo("\n".join(choose_map("office", name).rows))


@main.command()
@click.argument("agent", default="hassle")
@click.option("--preset", default="tuned", metavar="NAME", help="The values to show.")
def settings(agent: str, preset: str) -> None:
    """List every setting of AGENT and of the environment."""
    from hassle_jax.run.config import list_settings

    for path, value, description in list_settings(agent, preset, {}):
        click.echo(f"{path:<32} {value!s:<10} {description}")


def _named_after(file: str, out: str | None, prefix: str = "") -> str | Path:
    return Path("runs", prefix + Path(file).stem) if out is None else out


def _report(*lines: object) -> None:
    """Of several processes, only the first prints."""
    import jax

    if jax.process_index() == 0:
        click.echo("\n".join(map(str, lines)))
