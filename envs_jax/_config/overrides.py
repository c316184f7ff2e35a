"""Settings by dotted path, and clear messages for wrong names and values."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from difflib import get_close_matches
from functools import reduce
from operator import getitem
from typing import Any, Literal, NamedTuple, TypeVar, get_origin

from pydantic import BaseModel, ValidationError

from envs_jax._config.errors import InputError

Model = TypeVar("Model", bound=BaseModel)
Value = TypeVar("Value")


class Setting(NamedTuple):
    path: str
    value: Any
    description: str


def walk(model: BaseModel, prefix: str) -> Iterator[Setting]:
    """Every setting under `model`."""
    for name, field in type(model).model_fields.items():
        path, value, description = f"{prefix}.{name}", getattr(model, name), field.description or ""
        if isinstance(value, BaseModel):
            yield from walk(value, path)
        elif isinstance(value, dict):
            yield from (Setting(f"{path}.{key}", x, description) for key, x in value.items())
        else:
            yield Setting(path, value, description)


def override(groups: Mapping[str, BaseModel], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the groups with the changes made. A path starts with its group's name."""
    known = [setting.path for name, model in groups.items() for setting in walk(model, name)]
    tree = {name: model.model_dump() for name, model in groups.items()}
    for path, value in changes.items():
        require_setting(path, known)
        *parents, name = path.split(".")
        group: Any = reduce(getitem, parents, tree)
        if isinstance(value, bool) and not isinstance(group[name], bool):
            raise InputError(f"{path} = {value}: it is not a switch.", path)
        group[name] = value.lower() if isinstance(value, str) and _is_mode(groups, path) else value
    return {name: validate(type(model), tree[name], name) for name, model in groups.items()}


def require_setting(path: str, known: Collection[str]) -> None:
    if path not in known:
        hint = _suggest(path, known)
        agent = any(x.startswith(("agent.", "env.")) for x in known)
        rest = "`hassle-jax settings` lists them all" if agent else f"They are {', '.join(known)}"
        raise InputError(f"Unknown setting {path!r}.{hint} {rest}.", path)


def _is_mode(groups: Mapping[str, BaseModel], path: str) -> bool:
    """Whether a setting takes one of a few words, whose letter case then does not matter."""
    first, *parents, name = path.split(".")
    model = reduce(getattr, parents, groups[first])
    field = isinstance(model, BaseModel) and type(model).model_fields[name]
    return bool(field and get_origin(field.annotation) is Literal)


def validate(model: type[Model], values: Mapping[str, Any], *prefix: str) -> Model:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        problems = [_describe(problem, prefix) for problem in error.errors()[:5]]
        about = ".".join(map(str, (*prefix, *error.errors()[0]["loc"])))
        raise InputError(" ".join(problems), about) from None


def _describe(problem: Mapping[str, Any], prefix: tuple[str, ...]) -> str:
    path = ".".join(map(str, (*prefix, *problem["loc"])))
    if problem["type"] == "missing":
        return f"{path} is missing."
    reason = problem["msg"].removeprefix("Value error, ").replace("Input", "it").rstrip(".")
    return f"{path} = {problem['input']!r}: {reason}."


def look_up(kind: str, name: str, table: Mapping[str, Value], more: str = "") -> Value:
    if name not in table:
        hint = _suggest(name, table)
        names = ", ".join(list(table)[:30]) + ", ..." * (len(table) > 30)
        names += f", {more}" * bool(more)
        raise InputError(f"Unknown {kind} {name!r}.{hint} Choose from: {names}.", name)
    return table[name]


def _suggest(name: str, known: Iterable[str]) -> str:
    name, known = str(name).lower(), list(known)
    lowered = {k.lower(): k for k in known}
    close = [k for k in known if k.endswith(f".{name}")]
    close = close or [lowered[k] for k in get_close_matches(name, lowered, n=1)]
    return f" Did you mean {' or '.join(map(repr, close))}?" if close else ""
