"""One picture in a file of the user's choice."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from envs_jax._config.errors import InputError
from hassle_jax.store.files import writing
from hassle_jax.store.outputs import producing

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
        save_figure(figure, path, dpi=150)


def save_figure(figure: "Figure", out: str | Path, **options: Any) -> None:
    """In any of Matplotlib's formats, and like Matplotlib as PNG if the name has no suffix."""
    path = Path(out).expanduser()
    with producing(path.with_suffix(path.suffix or ".png")) as draft:
        figure.savefig(draft, **options)
