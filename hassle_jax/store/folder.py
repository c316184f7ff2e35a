"""Which runs may be written to a folder, and by whom."""

import json
import shlex
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from envs_jax._config.errors import InputError
from hassle_jax.common.config import Config
from hassle_jax.store import checkpoints, finished, record
from hassle_jax.store.files import (
    CHECKPOINT,
    CHECKPOINTS,
    COMMITTED,
    LOCK,
    RECORD,
    STAGING,
    WRITTEN,
    current,
    writing,
)


class Occupied(InputError):
    def __init__(self, problem: str, other_way: str = "", remedy: str = "") -> None:
        super().__init__(f"{problem} Give --out a new or empty folder{other_way}.{remedy}")
        self.problem = problem


def as_folder(out: str | Path) -> Path:
    if out == "":
        raise InputError("The output folder's name is empty. Write '.' for the current folder.")
    return Path(out).expanduser()


def require_free(folder: Path) -> None:
    """Refuses a folder unless it is new or empty."""
    if folder.exists():
        if not folder.is_dir():
            raise Occupied(f"{folder} is a file.")
        if names := sorted({path.name for path in folder.iterdir()} - {LOCK, STAGING, WRITTEN}):
            raise Occupied(f"{folder} already holds other files, such as {names[0]}.")


def stored(folder: Path) -> tuple[list[Config], list[Config]]:
    """The runs that a folder holds finished, and those that it holds unfinished."""
    with writing_to(folder):
        done, begun = finished.is_finished(folder), checkpoints.plan(folder).is_file()
    try:
        configs = record.read_configs(current(folder, RECORD)) if done else []
    except InputError as error:  # it may be another program's run.json
        raise Occupied(str(error)) from error
    return configs, checkpoints.read_plan(folder) if begun else []


def stored_every(out: str | Path | None) -> int | None:
    """A run that is extended keeps its reporting interval."""
    done, begun = ([], []) if out is None else stored(as_folder(out))
    return next((config.every for config in done or begun), None)


def holds(folder: Path, configs: Sequence[Config], extend: bool = True) -> bool:
    """Whether the folder holds these very runs, finished. Refuses one that they cannot continue."""
    done, begun = stored(folder)
    if not done and not checkpoints.exist(folder):
        require_free(folder)
    if done and current(folder, CHECKPOINT).is_file() and not _obstacles(done, configs, False):
        return True  # whether or not a longer run was begun on top of it
    for held in filter(None, (done, begun)):
        if problems := _obstacles(held, configs, extend):
            other = ""
            if held[0].schedule != configs[0].schedule:
                other = f", or add --schedule {held[0].schedule}"
            elif held is begun:
                other = f", or delete {folder / CHECKPOINTS} to give up the unfinished work"
            problem = f"{folder} holds another run, in which {'; '.join(problems[:3])}."
            raise Occupied(problem, other, _settings_to_continue(configs, held))
    return False


def differences(ours: Sequence[Config], theirs: Sequence[Config]) -> list[str]:
    """How the first pair of runs that differ do so, seeds and length aside."""
    if len(ours) != len(theirs):
        return [f"the number of settings is {len(ours):,}, not {len(theirs):,}"]
    return next(filter(None, map(Config.differences, ours, theirs)), [])


def _settings_to_continue(ours: Sequence[Config], theirs: Sequence[Config]) -> str:
    """The changes that make all our runs the stored ones, ready to paste. Empty if none do."""
    changes = {
        name: x
        for our, their in zip(ours, theirs, strict=False)
        for name, x in their.settings.items()
        if our.settings.get(name, x) != x
    }
    stored = [x.with_settings({}) for x in theirs]
    retired = any("retired" in x.program for x in theirs)
    if not changes or retired or differences([x.with_settings(changes) for x in ours], stored):
        return ""
    if len(ours) == 1:
        options = " ".join(f"--set {shlex.quote(f'{name}={x}')}" for name, x in changes.items())
        return f" To continue that run, add:\n{options}"
    lines = "\n".join(f'"{name}" = {json.dumps(x)}' for name, x in changes.items())
    return f" To continue that sweep, put these under [settings]:\n{lines}"


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    """Reports a folder that cannot be made, or that is locked, as bad input."""
    with writing(folder):
        try:
            yield
        except Timeout:
            raise Occupied(f"Another run is writing to {folder}.") from None


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keeps other writers out. The system frees the lock if this process is killed."""
    lock = FileLock(folder / LOCK, blocking=False)
    with writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


@contextmanager
def claim(folder: Path, configs: Sequence[Config], extend: bool = True) -> Iterator[Path]:
    """Locks a folder that is free or that these runs continue, unless there is nothing to do."""
    with ExitStack() as stack:
        with writing_to(folder):
            done = holds(folder, configs, extend) and not (folder / COMMITTED).exists()
        if not done:
            stack.enter_context(locked(folder))
            finished.tidy(folder)
            holds(folder, configs, extend)  # another writer may have come and gone meanwhile
        yield folder


@contextmanager
def claim_numbered(base: Path, configs: Sequence[Config]) -> Iterator[Path]:
    """Claims the first of `base`, `base-2` and so on that is free or holds these very runs."""
    with ExitStack() as stack:
        for number in count(1):
            folder = base.with_name(base.name + f"-{number}" * (number > 1))
            with suppress(Occupied):
                stack.enter_context(claim(folder, configs, extend=False))
                break
        yield folder


def _obstacles(held: Sequence[Config], wanted: Sequence[Config], extend: bool) -> list[str]:
    """Why the runs that are wanted cannot take the place of those held."""
    before, now = held[0], wanted[0]
    old, new = before.seed_range, now.seed_range
    problems = differences(held, wanted)
    if old.start < new.start or old.stop > new.stop or (old != new and not extend):
        problems.append(f"the seeds are {old[0]} to {old[-1]}, not {new[0]} to {new[-1]}")
    if before.steps > now.steps or (before.steps != now.steps and not extend):
        problems.append(f"steps is {before.steps}, not {now.steps}")
    return problems
