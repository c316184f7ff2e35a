"""All that decides a run's result."""

import json
from collections.abc import Mapping
from typing import Any, Self

from pydantic import Field, PrivateAttr

from envs_jax._config.errors import InputError
from hassle_jax.common import provenance
from hassle_jax.common.extent import Extent

MAY_GROW = {"seeds", "first_seed", "steps"}
IN_WORDS = {
    "code.env": "the environment's code, or the version of JAX, differs",
    "code.agent": "the code of the agent or its environment, or the version of JAX, differs",
    "origin.run": "the run that it starts from differs",
}


class Config(Extent):
    """Fully resolved, so that a later change to a preset or a map file cannot alter it."""

    label: str
    agent: str
    env: str
    preset: str
    schedule: str
    varied: dict[str, Any] = Field(default_factory=dict)  # what a sweep chose for this run
    settings: dict[str, Any]  # every one in force, by dotted path
    map: tuple[str, ...]
    code: dict[str, str] = Field(default_factory=dict)  # hashes of a user's "env" and "agent"
    origin: dict[str, str] = Field(default_factory=dict)  # of a transfer: "run" and "keep"
    scales: dict[str, Any] = Field(default_factory=dict)  # of a user's observations
    program: dict[str, str] = Field(default_factory=dict)  # see `provenance`; set by `Training`

    # The registry's objects behind the names. They may hold a user's code, which is not stored.
    _learner: Any = PrivateAttr(None)
    _world: Any = PrivateAttr(None)

    def __eq__(self, other: object) -> bool:
        """By what is stored."""
        return isinstance(other, Config) and dict(self) == dict(other)

    def carried_over(self, before: "Config") -> Self:
        """For the agents of `before`, which know its observations' scales only."""
        for path, value in before.settings.items():
            if path.startswith("view.") and self.settings.get(path) != value:
                raise InputError(f"The trained agent does not fit: it knows {path} = {value} only.")
        return self.model_copy(update={"scales": before.scales})

    @property
    def identity(self) -> dict[str, Any]:
        """With the map and the program, all that must stay the same when a run is continued."""
        tables = "code", "origin"
        ignored = {"label", "varied", "settings", "map", "scales", "program", *tables, *MAY_GROW}
        more = {f"{name}.{k}": v for name in tables for k, v in getattr(self, name).items()}
        return self.model_dump(exclude=ignored) | self.settings | more

    def differences(self, other: "Config") -> list[str]:
        """Where `other` differs in more than its seeds and its length, in words."""
        ours, theirs = self.identity, other.identity
        # A setting that only one has is in force there because another one differs.
        one_sided = self.settings.keys() ^ other.settings.keys()
        names = [k for k in ours | theirs if ours.get(k) != theirs.get(k) and k not in one_sided]
        found = [IN_WORDS.get(k, f"{k} is {ours.get(k)}, not {theirs.get(k)}") for k in names]
        found += ["the map or its goal differs"] * (self.map != other.map)
        unseen = provenance.mismatch(self.program, other.program, own_code=bool(self.code))
        return found or ([unseen] if unseen else [])

    def with_settings(self, changes: Mapping[str, Any]) -> Self:
        """Changes those of the settings that this run has. Its program is then unknown."""
        settings = {name: changes.get(name, x) for name, x in self.settings.items()}
        return self.model_copy(update={"settings": settings, "program": {}})

    @property
    def fingerprint(self) -> str:
        """What a transfer notes of its source. It is the same for any seeds."""
        return self.program.get("fingerprint") or fingerprint(self, self.identity)


def fingerprint(config: Config, identity: Mapping[str, Any]) -> str:
    program = [config.program["hash"]] if "hash" in config.program else []
    facts = json.dumps([identity, config.map, config.steps, *program], sort_keys=True)
    return provenance.short_hash([facts.encode()])
