"""Options that the commands share."""

import re
from decimal import Decimal
from typing import Any

import click


class WholeNumber(click.ParamType):
    """1500000, 1_500_000, 1,500,000, 1.5e6 or 1.5M."""

    name = "integer"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        pattern = r"(-?(?:\d{1,3}(?:,\d{3})+|\d+(?:_\d+)*)(?:\.\d+)?(?:e\+?\d\d?)?)([km]?)"
        if match := re.fullmatch(pattern, str(value).strip().lower()):
            number = Decimal(match[1].replace(",", "")) * {"": 1, "k": 10**3, "m": 10**6}[match[2]]
            # In some countries 500.000 is half a million.
            if number == int(number) and not re.fullmatch(r".*\.\d{3}", match[0]):
                return int(number)
        self.fail(
            f"{value!r} is not a whole number such as 1500000, 1_500_000 or 1.5M.", param, ctx
        )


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
    help="Change a setting; may be repeated. `hassle-jax settings` lists them.",
)
schedule_option = click.option(
    "--schedule",
    default="auto",
    metavar="auto|nested|lockstep",
    help="Nested suits a CPU, lockstep an accelerator.",
)
progress_option = click.option(
    "--progress/--no-progress", default=True, help="Show a progress bar."
)
