"""Users' code: finding it by name, and telling whether it has changed."""

import sys
from collections.abc import Callable, Iterable
from functools import partial
from hashlib import sha256
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from inspect import getsource, ismodule
from pathlib import Path
from types import FunctionType
from typing import Any
from uuid import uuid4

import jax
import numpy as np

from envs_jax._config.errors import InputError
from envs_jax._config.overrides import look_up
from envs_jax.own.calling import explained
from hassle_jax.common.provenance import short_hash

CALLBACK = "python_cpu_callback"  # in the name of the compiled call


def find(reference: str, home: Path = Path()) -> Any:
    """The object that `FILE.py:NAME` or `MODULE:NAME` names. A file is relative to `home`."""
    source, _, name = reference.rpartition(":")
    with explained(f"Importing {source}"):
        if source.lower().endswith(".py"):
            module = _run(home / Path(source).expanduser())
        else:
            module = import_module(source)
    names = {k: x for k, x in vars(module).items() if k[:2] != "__" and not ismodule(x)}
    return look_up("name", name, names)


def absolute(reference: Any, home: Path) -> str:
    """A reference that holds from any folder. For an object it is one to fill in."""
    if not isinstance(reference, str):
        return "FILE.py:NAME"
    source, _, name = reference.rpartition(":")
    return f"{(home / source).resolve()}:{name}" if (home / source).is_file() else reference


def is_instance(thing: Any) -> bool:
    """Whether it brings values of its own, unlike a class or a name."""
    return not isinstance(thing, str | type | FunctionType)


def instance_of(thing: Any) -> Any:
    """A class, or a function that makes the thing, is called."""
    if not isinstance(thing, type | FunctionType | partial):
        return thing
    with explained(f"{getattr(thing, '__name__', 'The function')}()"):
        return thing()


def digest(
    name: str, owners: Iterable[Any], function: Callable[..., Any], *arguments: Any, data: Any = ()
) -> str:
    """A hash of what the function computes, with any tables and helpers that it uses.

    `owners` are the user's objects behind it.
    """
    with explained(name):
        # A new lambda is traced anew.
        traced = [jax.jit(lambda *x: function(*x)).trace(*arguments) for _ in range(2)]
        first, second = (x.lower(lowering_platforms=("cpu",)).as_text() for x in traced)
    if first != second:
        raise InputError(
            f"{name} is not pure: it does something else each time that it is compiled. Draw "
            "random numbers from the key, and keep what changes in the state, not in self."
        )
    sources = map(_source_of, owners) if CALLBACK in first else ()
    return digest_of_tables(data, first + "".join(sources))


def _source_of(owner: Any) -> str:
    """A trace does not show what a callback into Python does, so its whole file stands in."""
    try:
        return getsource(sys.modules[type(owner).__module__])
    except (OSError, TypeError):  # as in a notebook
        return uuid4().hex


def digest_of_tables(tree: Any, text: str = "") -> str:
    tables = (np.asarray(leaf).tobytes() for leaf in jax.tree.leaves(tree))
    return short_hash([text.encode(), *tables])


def _run(path: Path) -> Any:
    if not path.is_file():
        raise InputError(f"Cannot read {path}: there is no such file.")
    name = f"_hassle_jax_{sha256(bytes(path.resolve())).hexdigest()[:8]}"
    spec = spec_from_file_location(name, path)
    assert spec is not None
    module = sys.modules[name] = module_from_spec(spec)
    sys.path.insert(0, folder := str(path.resolve().parent))  # as for a script
    try:
        # Not the loader, whose cache misses an edit within the same second.
        exec(compile(path.read_bytes(), str(path), "exec", dont_inherit=True), vars(module))
    finally:
        sys.path.remove(folder)
    return module
