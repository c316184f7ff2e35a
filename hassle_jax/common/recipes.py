"""Where the files of the experiments and of the tuning recipes are."""

from pathlib import Path

# A wheel holds the files inside the package. A checkout holds them beside it.
_PACKAGE = Path(__file__).parents[1]
FOLDER = (_PACKAGE if (_PACKAGE / "experiments").is_dir() else _PACKAGE.parent) / "experiments"
