"""Progress on standard error: a bar in a terminal, and a few plain lines in a log."""

import math
import sys
from collections.abc import Iterable
from contextlib import suppress
from operator import length_hint
from typing import Any

from tqdm import tqdm

QUIET_SECONDS = 30  # before the first line, and between two
MOST_LINES = 10


def progress_bar(iterable: Iterable[Any] | None = None, **options: Any) -> tqdm:
    """Takes the arguments of `tqdm`."""
    if sys.stderr.isatty():
        return tqdm(iterable, **options)
    total = options.get("total") or length_hint(iterable)
    lines = {
        "bar_format": "{desc}{percentage:.0f}% after {elapsed}, and {remaining} to go",
        "desc": f"{options['desc']}: " if "desc" in options else "",
        "delay": QUIET_SECONDS,
        "mininterval": QUIET_SECONDS,
        "maxinterval": math.inf,
        "miniters": total / MOST_LINES,
        "leave": False,
    }
    options |= lines | {"iterable": iterable}
    return _Lines(**options)


def say(news: str) -> None:
    """Work must be saved even if the log's reader is gone, as `tee` is after Ctrl-C."""
    with suppress(OSError):
        print(news, file=sys.stderr, flush=True)


class _Lines(tqdm):
    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        if msg is None:  # else it is clearing the bar
            say(str(self))
