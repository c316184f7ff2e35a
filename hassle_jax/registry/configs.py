"""From a user's choices to a `Config`, and from a `Config` to its agent and environment."""

from collections.abc import Iterable, Mapping
from typing import Any

from envs_jax._config.errors import InputError
from envs_jax._config.overrides import Setting, look_up, override, walk
from envs_jax.office import OfficeMap
from hassle_jax.common.config import Config
from hassle_jax.common.extent import Extent
from hassle_jax.registry import catalog, own_code
from hassle_jax.registry.learners import Learner
from hassle_jax.registry.own_learners import OWN
from hassle_jax.registry.own_worlds import GYMNAX
from hassle_jax.registry.worlds import Groups, OfficeWorld, World
from hassle_jax.run.loop import Loop


def configure(
    learner: Learner,
    world: World,
    preset: str,
    changes: Mapping[str, Any],
    schedule: str,
    extent: Extent,
) -> Config:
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
    fields |= {"scales": world.scales(groups), "code": {k: v for k, v in hashes.items() if v}}
    config = Config.model_construct(**fields, label=label)
    config._learner, config._world = learner, world
    return config


def with_code(config: Config, env: Any = None, agent: Any = None) -> Config:
    """With a user's code, which a folder does not hold and could not safely name."""
    config = config.model_copy()
    for kind, thing in ("env", env), ("agent", agent):
        if thing is not None and kind not in config.code:
            raise InputError(
                f"This run has the built-in {getattr(config, kind)}. Leave out {kind}."
            )
    if env is not None:
        config._world = world = catalog.choose_world(env)
        if world.explicit and own_code.is_instance(env) and "env" in world.groups:
            _require_same(config, walk(world.groups["env"], "env"))
    if agent is not None:
        config._learner = learner = catalog.choose_learner(agent)
        if own_code.is_instance(agent) and OWN in learner.presets:
            _require_same(config, walk(learner.presets[OWN], "agent"))
    return config


def learner_of(config: Config) -> Learner:
    if config._learner is None and "agent" in config.code:
        raise _not_at_hand("agent", config.agent)
    return config._learner or look_up("agent", config.agent, catalog.AGENTS)


def world_of(config: Config) -> World:
    if config._world is None and config.map:
        config._world = OfficeWorld(config.env, OfficeMap(config.map))
    elif config._world is None and (config.env.startswith(GYMNAX) or "env" not in config.code):
        config._world = catalog.choose_world(config.env)
    if config._world is None:
        raise _not_at_hand("env", config.env)
    return config._world


def groups_of(config: Config) -> Groups:
    groups = resolve(learner_of(config), world_of(config), config.preset, config.settings)
    return {**groups, "scales": config.scales} if config.scales else groups


def loop_of(config: Config) -> Loop:
    groups = groups_of(config)
    return learner_of(config).join(groups, world_of(config).build(groups))


def _require_same(config: Config, settings: Iterable[Setting]) -> None:
    for path, value, _ in settings:
        if (ours := config.settings.get(path, value)) != value:
            raise InputError(
                f"This run has {path} = {ours}, and this object {value}. Give the class, and "
                "any change in `settings`."
            )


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
