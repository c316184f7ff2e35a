"""One picture in a file of the user's choice."""

from pathlib import Path
from typing import TYPE_CHECKING

from envs_jax.errors import InputError
from hassle_jax.store.files import replacing, writing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PICTURES = ".png", ".pdf", ".svg"


def picture_path(out: str | Path) -> Path:
    if (path := Path(out).expanduser()).suffix.lower() not in PICTURES:
        raise InputError(f"{out} should end in .png, .pdf or .svg.")
    return path


def save_picture(figure: "Figure", out: str | Path) -> None:
    with writing(path := picture_path(out)):
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as draft:
            figure.savefig(draft, dpi=150)
