"""Options that the commands share."""

import json
from collections.abc import Callable
from functools import reduce, wraps
from typing import Any

import click

import hassle_jax
from envs_jax._config.errors import InputError
from hassle_jax.common.counts import whole_number

Decorator = Callable[[Any], Any]


class WholeNumber(click.ParamType):
    name = "integer"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        try:
            return whole_number(str(value))
        except InputError as error:
            self.fail(str(error), param, ctx)


def number(name: str, help: str, otherwise: str | None = None) -> Decorator:
    """`otherwise` says in words what holds if the option is left out."""
    return click.option(name, type=WholeNumber(), show_default=otherwise or False, help=help)


def choice(*names: str) -> click.Choice:
    return click.Choice(names, case_sensitive=False)


def given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value not in (None, ())}


def stack(*options: Decorator) -> Decorator:
    return lambda command: reduce(lambda f, option: option(f), reversed(options), command)


def _joining(command: Callable[..., None]) -> Callable[..., None]:
    """Joins the other processes first, and passes on only the options that were given."""

    @wraps(command)
    def join_and_run(distributed: bool, **options: Any) -> None:
        where = [options.pop(name) for name in ("coordinator", "processes", "process_id")]
        if distributed or where != [None] * 3:
            from hassle_jax.run.processes import join

            join(*where)
        command(**{name: value for name, value in options.items() if value is not None})

    return join_and_run


def _assignments(
    ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]
) -> dict[str, str]:
    pairs = [text.partition("=") for text in texts]
    for path, equals, _ in pairs:
        if not equals:
            raise click.BadParameter(f"{path!r} has no value. Write PATH=VALUE, without spaces.")
    return {path.strip(): value.strip() for path, _, value in pairs}


set_option = click.option(
    "--set",
    "settings",
    multiple=True,
    callback=_assignments,
    metavar="PATH=VALUE",
    help="Change a setting; may be repeated. `hassle-jax settings` lists an agent's.",
)
goal_option = click.option(
    "--goal",
    metavar="ROW,COLUMN|first|last",
    show_default="the map's; last in a MovingAI map",
    help="The goal's cell, counted from 0.",
)
ENV = (
    "office, office-aliased, taxi, taxi-fickle, taxi-fuel, two-rooms, gymnax:ID, "
    "or your own as FILE.py:NAME."
)
run_options = stack(
    click.argument("source", metavar="DIR"),
    click.option("--label", show_default="the best", help="Which run of a sweep."),
    click.option("--env", metavar="FILE.py:NAME", help="Your own environment, if it had one."),
    click.option("--agent", metavar="FILE.py:NAME", help="Your own agent, if it was one."),
)
device_option = click.option(
    "--device",
    metavar="cpu|gpu|tpu|gpu:N",
    show_default="all of the best kind",
    help="Where to run.",
)
progress_option = click.option(
    "--progress/--no-progress", default=True, help="Show progress: a bar, or in a log a few lines."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
seed_option = number("--seed", "The seed.", "0")
cores_option = number("--cores", "Most cores.", "all")
work_options = stack(seed_option, device_option, cores_option, progress_option, json_option)
placement_options = stack(
    device_option,
    click.option(
        "--schedule",
        metavar="auto|nested|lockstep",
        help="Nested suits a CPU, lockstep an accelerator.",
    ),
    number("--cores", "Most cores for the nested schedule.", "all"),
    progress_option,
)


def training_options(seeds: str, first_seed: str, steps: str) -> Decorator:
    """The arguments say what holds if those options are left out."""
    return stack(
        number("--seeds", "Number of seeds.", seeds),
        number("--first-seed", "The seeds count up from this one.", first_seed),
        number("--steps", "Steps per seed; 1.5M works too.", steps),
        number("--every", "Steps per reporting interval.", "steps / 100"),
        number("--eval-every", "Steps between evaluations without exploration.", "none"),
        number("--eval-steps", "Steps of each evaluation.", "20,000"),
        click.option(
            "--metrics",
            is_flag=True,
            default=None,
            help="Also record what the agent reports, such as its TD error.",
        ),
        click.option(
            "--checkpoint-every",
            type=float,
            metavar="SECONDS",
            show_default="10, or more if saving is slow",
            help="Time between checkpoints.",
        ),
        placement_options,
        number("--wave", "Most seeds at once in lockstep.", "as many as fit"),
        click.option(
            "--distributed", is_flag=True, help="Share the work within a SLURM job or a TPU pod."
        ),
        click.option("--coordinator", metavar="HOST:PORT", help="Elsewhere: process 0's address."),
        number("--processes", "With --coordinator: how many share the work."),
        number("--process-id", "With --coordinator: this one's number, from 0."),
        _joining,
    )


def report(*lines: object) -> None:
    """Of several processes, only the first prints."""
    import jax

    if jax.process_index() == 0:
        click.echo("\n".join(map(str, lines)))


def show_with_picture(work: Callable[[], Any], out: str | None, as_json: bool) -> None:
    """A wrong file name is refused before the work. A failure to draw loses no result."""
    from hassle_jax.plots.saving import picture_path

    if out:
        picture_path(out)
    done = work()
    click.echo(json.dumps(done.figures() | {"picture": out}) if as_json else done)
    if out:
        done.draw(out)
        if not as_json:
            click.echo(f"The picture is {out}")


def report_run(run: "hassle_jax.Run") -> None:
    hlos = run.facts.median_hlos
    report(
        hassle_jax.summarize(run),
        *[f"  median HLOs            {hlos}"] * (hlos is not None),
        f"  steps per second       {run.facts.steps_per_second:,.0f}",
        f"  run folder             {run.folder}",
    )
