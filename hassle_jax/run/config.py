"""All that decides a run's result."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

from pydantic import Field, PrivateAttr

from envs_jax.errors import InputError
from envs_jax.office import Layout, OfficeMap
from envs_jax.overrides import Setting, look_up, override, walk
from hassle_jax import catalog
from hassle_jax.learners import Learner
from hassle_jax.own import code
from hassle_jax.own.learners import OWN
from hassle_jax.own.worlds import GYMNAX
from hassle_jax.run import provenance
from hassle_jax.run.extent import Extent
from hassle_jax.run.loop import Loop
from hassle_jax.worlds import Groups, OfficeWorld, World, layout_of_map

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
    settings: dict[str, Any]  # every one, by dotted path
    map: tuple[str, ...]
    code: dict[str, str] = Field(default_factory=dict)  # hashes of a user's "env" and "agent"
    origin: dict[str, str] = Field(default_factory=dict)  # of a transfer: "run" and "keep"
    scales: dict[str, Any] = Field(default_factory=dict)  # of a user's observations
    program: dict[str, str] = Field(default_factory=dict)  # see `provenance`; set by `Training`

    _learner: Learner | None = PrivateAttr(None)
    _world: World | None = PrivateAttr(None)

    @classmethod
    def choose(
        cls,
        learner: Learner,
        world: World,
        preset: str,
        changes: Mapping[str, Any],
        schedule: str,
        extent: Extent,
    ) -> "Config":
        """Checks a user's choices and fills in the rest."""
        preset, changes = learner.preset(preset), {**world.implied, **changes}
        groups = resolve(learner, world, preset, changes)
        settings = {s.path: s.value for s in _walk(groups)}
        title = learner.name + f" {preset}" * (preset != OWN) + world.title
        label = ", ".join([title, *(f"{k}={settings[k]}" for k in changes)])
        learner.check(groups, world)
        hashes = {"env": world.code(groups)}
        hashes["agent"] = learner.code(groups, lambda: world.build(groups))
        names = {"agent": learner.name, "env": world.name, "preset": preset, "schedule": schedule}
        fields: dict[str, Any] = dict(extent) | names | {"settings": settings, "map": world.rows}
        fields["scales"] = world.scales(groups)
        config = cls.model_construct(
            **fields, label=label, code={k: v for k, v in hashes.items() if v}
        )
        config._learner, config._world = learner, world
        return config

    def __eq__(self, other: object) -> bool:
        """By what is stored."""
        return isinstance(other, Config) and dict(self) == dict(other)

    def given(self, env: Any = None, agent: Any = None) -> Self:
        """With a user's code, which a folder does not hold and could not safely name."""
        config = self.model_copy()
        for kind, thing in ("env", env), ("agent", agent):
            if thing is not None and kind not in self.code:
                raise InputError(
                    f"This run has the built-in {getattr(self, kind)}. Leave out {kind}."
                )
        if env is not None:
            config._world = world = catalog.choose_world(env)
            if world.explicit and code.is_instance(env) and "env" in world.groups:
                self._require_same(walk(world.groups["env"], "env"))
        if agent is not None:
            config._learner = learner = catalog.choose_learner(agent)
            if code.is_instance(agent) and OWN in learner.presets:
                self._require_same(walk(learner.presets[OWN], "agent"))
        return config

    def _require_same(self, settings: Iterable[Setting]) -> None:
        for path, value, _ in settings:
            if (ours := self.settings.get(path, value)) != value:
                raise InputError(
                    f"This run has {path} = {ours}, and this object {value}. Give the class, and "
                    "any change in `settings`."
                )

    def carried_over(self, before: "Config") -> Self:
        """For the agents of `before`, which know its observations' scales only."""
        for path, value in before.settings.items():
            if path.startswith("view.") and self.settings.get(path) != value:
                raise InputError(f"The trained agent does not fit: it knows {path} = {value} only.")
        return self.model_copy(update={"scales": before.scales})

    @property
    def learner(self) -> Learner:
        if self._learner is None and "agent" in self.code:
            raise _not_at_hand("agent", self.agent)
        return self._learner or look_up("agent", self.agent, catalog.AGENTS)

    @property
    def world(self) -> World:
        if self._world is None and self.map:
            self._world = OfficeWorld(self.env, OfficeMap(self.map))
        elif self._world is None and (self.env.startswith(GYMNAX) or "env" not in self.code):
            self._world = catalog.choose_world(self.env)
        if self._world is None:
            raise _not_at_hand("env", self.env)
        return self._world

    @property
    def groups(self) -> Groups:
        groups = resolve(self.learner, self.world, self.preset, self.settings)
        return {**groups, "scales": self.scales} if self.scales else groups

    @property
    def layout(self) -> Layout:
        return layout_of_map(OfficeMap(self.map))

    def build(self) -> Loop:
        groups = self.groups
        return self.learner.join(groups, self.world.build(groups))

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
        names = [k for k in ours | theirs if ours.get(k) != theirs.get(k)]
        found = [IN_WORDS.get(k, f"{k} is {ours.get(k)}, not {theirs.get(k)}") for k in names]
        found += ["the map or its goal differs"] * (self.map != other.map)
        unseen = provenance.mismatch(self.program, other.program, own_code=bool(self.code))
        return found or ([unseen] if unseen else [])

    def with_settings(self, changes: Mapping[str, Any]) -> Self:
        """Changes those of the settings that this run has. Its program is then unknown."""
        settings = {name: changes.get(name, x) for name, x in self.settings.items()}
        return self.model_copy(update={"settings": settings, "program": {}})


def list_settings(
    agent: Any, preset: str, changes: Mapping[str, Any], env: Any = "office"
) -> list[Setting]:
    learner = catalog.choose_learner(agent)
    return _walk(resolve(learner, catalog.choose_world(env), preset, changes))


def _walk(groups: Groups) -> list[Setting]:
    return [setting for name, model in groups.items() for setting in walk(model, name)]


def resolve(learner: Learner, world: World, preset: str, changes: Mapping[str, Any]) -> Groups:
    """The settings of a preset with some changes, validated."""
    return override({"agent": learner.defaults(preset, world), **world.groups}, changes)


def _not_at_hand(kind: str, name: str) -> InputError:
    return InputError(
        f"This needs the code of {name}, which a run folder does not hold. Give it again, with "
        f"--{kind} FILE.py:NAME, or {kind}= in Python."
    )
