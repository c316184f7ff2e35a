"""Users' text files."""

import re
from io import TextIOWrapper
from pathlib import Path

from envs_jax._config.errors import InputError

# What a file is, by its first bytes. The first match names it.
BINARY = {
    rb"PK\x03\x04.*opendocument\.spreadsheet": "an OpenDocument spreadsheet (.ods)",
    rb"PK\x03\x04.*xl/[\w/]+\.(xml|bin)": "an Excel workbook (.xlsx)",
    rb"PK\x03\x04": "a ZIP archive, or an office document such as .xlsx",
    rb"\xd0\xcf\x11\xe0": "an Excel workbook (.xls) or another Office document",
    rb"\x1f\x8b": "a gzip archive",
    rb"%PDF-": "a PDF document",
    rb"PAR1\x15": "a Parquet file",
    rb"(?!\xff\xfe|\xfe\xff|.\0.\0|\0.\0.).*\0": "a binary file",  # UTF-16 has zeros too
}


def read_text(
    path: str | Path, limit: int, name: str | None = None, form: str = "plain text"
) -> str:
    """UTF-8, to one character past `limit`, so that the caller can refuse a longer file.

    `form` is what the user is told to save a binary file as.
    """
    try:
        with Path(path).expanduser().open("rb") as file:
            head = file.peek()
            for start, kind in BINARY.items():
                if re.match(start, head, re.DOTALL):
                    raise InputError(f"{path} is {kind}, not text. Save its contents as {form}.")
            with TextIOWrapper(file, encoding="utf-8-sig") as text:
                return text.read(limit + 1)
    except OSError as error:
        raise InputError(f"Cannot read {name or path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error


def read_whole(path: str | Path, limit: int, form: str = "plain text") -> str:
    """Refuses a file of more than `limit` characters."""
    if len(text := read_text(path, limit, form=form)) > limit:
        raise InputError(f"{path} is too large: the limit is {limit / 1e6:,.0f} MB.")
    return text
