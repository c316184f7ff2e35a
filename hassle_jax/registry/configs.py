"""From a user's choices to a `Config`, and from a `Config` to its agent and environment."""

from collections.abc import Iterable, Mapping
from itertools import product
from typing import Any

from envs_jax._config.errors import InputError
from envs_jax._config.overrides import Setting, look_up, override, walk
from envs_jax._config.settings import Settings, unused_paths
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
    optional: Mapping[str, Any] = {},
) -> Config:
    """Checks a user's choices and fills in the rest. `optional` changes count where they act."""
    preset, required = learner.preset(preset), list(changes)
    changes = {**world.implied, **optional, **changes}
    groups = resolve(learner, world, preset, changes)
    learner.check(groups, world)
    settings = {s.path: s.value for s in in_force(learner, world, groups, required)}
    if changes.keys() - settings.keys():
        changes = {path: x for path, x in changes.items() if path in settings}
        groups = resolve(learner, world, preset, changes)
    title = learner.name + f" {preset}" * (preset != OWN) + world.title
    label = ", ".join([title, *(f"{k}={settings[k]}" for k in changes)])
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
    if reason := config.program.get("retired"):
        raise InputError(f"This run opens, but cannot be played: {reason}.")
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
    """Those in force."""
    learner, world = catalog.choose_learner(agent), catalog.choose_world(env)
    return in_force(learner, world, resolve(learner, world, preset, changes), changes)


def resolve(learner: Learner, world: World, preset: str, changes: Mapping[str, Any]) -> Groups:
    """The settings of a preset with some changes, validated."""
    try:
        return override({**learner.defaults(preset, world), **world.groups}, changes)
    except InputError as error:
        homes = [x for x in learner.presets if error.about in all_settings(learner, world, x)]
        if not homes or learner.preset(preset) in homes:
            raise
        message = f"The preset {preset} has no {error.about}. It belongs to {' and '.join(homes)}."
        raise InputError(message, error.about) from None


def all_settings(learner: Learner, world: World, preset: str) -> dict[str, Any]:
    """The defaults, those too that only come into force with other values."""
    return {s.path: s.value for s in _walk({**learner.defaults(preset, world), **world.groups})}


def in_force(
    learner: Learner, world: World, groups: Groups, required: Iterable[str] = ()
) -> list[Setting]:
    """The settings that have an effect. It refuses any of the `required` paths that has none."""
    spec, unused = world.build(groups).spec, dict[str, str]()
    for name, group in groups.items():
        unused |= dict(unused_paths(group, name, spec) if isinstance(group, Settings) else ())
    if not learner.reads_features(groups):
        unused |= dict.fromkeys(
            world.features_only(groups), "this agent goes by its position alone"
        )
    prefixes = {f"{path}.": reason for path, reason in (unused | learner.unused(groups)).items()}
    for path, (prefix, reason) in product(required, prefixes.items()):
        if f"{path}.".startswith(prefix):
            raise InputError(f"{path} has no effect here: {reason}. Leave it out.", path)
    idle = tuple(prefixes)
    return [s for s in _walk(groups) if not f"{s.path}.".startswith(idle)]


def is_agent_setting(path: str) -> bool:
    """Or else it is the world's."""
    return not path.startswith(("env.", "view."))


def _walk(groups: Groups) -> list[Setting]:
    models = {name: x for name, x in groups.items() if isinstance(x, Settings)}  # not the scales
    return [setting for name, model in models.items() for setting in walk(model, name)]


def _not_at_hand(kind: str, name: str) -> InputError:
    return InputError(
        f"This needs the code of {name}, which a run folder does not hold. Give it again, with "
        f"--{kind} FILE.py:NAME, or {kind}= in Python."
    )
