"""Points an error about a key or a name to its place in a TOML file."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from envs_jax._config.errors import InputError
from envs_jax._io.text import read_text
from hassle_jax.search.files import MAX_BYTES, Source

STRING_OR_COMMENT = r"""("[^"\n]*"|'[^'\n]*')|#.*"""


@contextmanager
def located_in(source: Source, options: Mapping[str, Any]) -> Iterator[None]:
    """`options` have taken the place of the file's keys."""
    try:
        yield
    except InputError as error:
        if not isinstance(source, str | Path) or not error.about or error.about in options:
            raise
        if not (place := _find(read_text(source, MAX_BYTES), str(error.about))):
            raise
        raise InputError(f"{source}, line {place[0]}, column {place[1]}: {error}") from error


def _find(text: str, about: str) -> tuple[int, int] | None:
    """A dotted path may begin in a table's header, and end in a list or an inline table."""
    text, parts = re.sub(STRING_OR_COMMENT, lambda x: x[1] or "", text), about.split(".")
    keys = [parts[i:j] for i in range(len(parts)) for j in range(len(parts), i, -1)]
    # A group's name alone, such as "agent", is another key.
    keys = [key for key in keys if key != parts[:1] or len(parts) == 1]
    names = [re.escape(".".join(key)) for key in sorted(keys, key=len, reverse=True)]
    patterns = [rf"""(?<![\w."'-])(["']?){name}\1[ \t]*[=\]]""" for name in names]
    quoted = rf"""["']{re.escape(about)}["']"""
    for pattern in [quoted, *patterns] if len(parts) > 1 else [*patterns, quoted]:
        if match := re.search(pattern, text, re.IGNORECASE):
            lines = text[: match.start()].split("\n")
            return len(lines), len(lines[-1]) + 1
    return None
