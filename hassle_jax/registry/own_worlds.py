"""Users' environments and gymnax's, as worlds."""

import math
import numbers
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from importlib.util import find_spec
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from envs_jax._config.errors import InputError
from envs_jax._config.overrides import look_up, validate
from envs_jax.interface import Environment, Outcome
from envs_jax.own.calling import explained
from envs_jax.own.env import OwnEnvironment
from envs_jax.own.fields import Template
from envs_jax.own.from_gymnax import Gymnax, is_gymnax
from envs_jax.own.rules import Abstraction, Rules
from envs_jax.own.view import View, ViewSettings
from hassle_jax.learning.perception import MAX_HLOS
from hassle_jax.registry import own_code
from hassle_jax.registry.worlds import Groups, Known, World
from hassle_jax.run.states import misfit

GYMNAX = "gymnax:"


def adapt(
    env: Any,
    *,
    name: str | None = None,
    place: Sequence[int] | None = None,
    abstraction: Callable[[Any], Any] | None = None,
    hlos: int | None = None,
) -> World:
    """Says how learners see an environment. The result goes wherever an `env` does.

    Args:
        env: Your own environment, a gymnax one, the pair from `gymnax.make`, or "gymnax:ID".
        name: For labels and folders. By default its class's.
        place: The features, by their numbers, from which HLOs are found. By default all.
        abstraction: In place of that, a function from an observation to its HLO.
        hlos: With `abstraction`, how many there are. It returns 0 to `hlos - 1`.
    """
    if (abstraction is None) != (hlos is None):
        raise InputError("abstraction and hlos, the number of its results, go together. Give both.")
    if hlos is not None and not (isinstance(hlos, numbers.Integral) and 0 < hlos < MAX_HLOS):
        raise InputError(
            f"hlos = {hlos!r}: it should be a whole number from 1 to {MAX_HLOS - 1:,}."
        )
    explicit = own_code.is_instance(env)
    if isinstance(env, str):
        name, env = name or (None if abstraction else env), _make(env)
    env, params = env if isinstance(env, tuple) and is_gymnax(env[0]) else (env, None)
    env = own_code.instance_of(env)
    if hasattr(env, "step_noise"):
        if place is not None or abstraction:
            raise InputError("This environment makes its own places and labels. Pass it as it is.")
        return ReadyWorld(name or type(env).__name__, env)
    if is_gymnax(env):
        params = env.default_params if params is None else params
        Gymnax(env, params)  # refuses a wrapper
        name, template = name or env.name, Template(params, partial(Gymnax, env))
    else:
        name, template = name or type(env).__name__, Template(env)
    view = validate(ViewSettings, {} if place is None else {"place": place}, "view")
    fixed = Abstraction(abstraction, int(hlos)) if abstraction and hlos else None
    world = OwnWorld(name, template, view, fixed)
    world.explicit = explicit
    return world


class OwnWorld(World):
    gains = ("observation",)

    def __init__(
        self, name: str, template: Template, view: ViewSettings, abstraction: Abstraction | None
    ) -> None:
        self.name, self.title = name, f" on {name.removeprefix(GYMNAX)}"
        self.groups = {"env": template.settings, "view": view}
        self._rules = lru_cache(1024)(partial(Rules.build, template, abstraction=abstraction))
        self._build = lru_cache(1024)(OwnEnvironment.build)
        self._digests: dict[Any, str] = {}

    @property
    def drifts(self) -> bool:
        return not self.build(self.groups).spec.discrete

    def build(self, groups: Groups) -> OwnEnvironment:
        env = self._build(self._rules(groups["env"]), groups["view"])
        if "scales" not in groups:
            return env
        view = View.load(groups["scales"])
        if view.mean.shape != env.view.mean.shape:
            raise InputError("The trained agent does not fit: the observation has another size.")
        return replace(env, view=view)

    def with_settings(self, env: Any, settings: Any) -> Environment:
        return replace(env, rules=replace(env.rules, settings=settings))

    def scales(self, groups: Groups) -> dict[str, Any]:
        return self.build(groups).view.dump()

    def known(self, groups: Groups) -> Known:
        return _stated(self._rules(groups["env"]).env)

    def code(self, groups: Groups) -> str:
        rules = self._rules(groups["env"])
        if (kind := jax.tree.structure(rules)) not in self._digests:
            self._digests[kind] = own_code.digest(
                self.name, [rules.template.original], _reset_and_step, rules, np.zeros(5, np.uint32)
            )
        return self._digests[kind]


class ReadyWorld(World):
    """An environment that is written to our own interface."""

    def __init__(self, name: str, env: Environment) -> None:
        self.name, self.title, self.groups, self._env = name, f" on {name}", {}, env
        if jax.tree_util.all_leaves([env]):
            raise InputError(f"{name} should be a pytree. Use jax.tree_util.register_dataclass.")
        with explained(f"{name}.spec"):
            self.gains = tuple(env.spec.feature_groups)
        self._digest = own_code.digest(name, [env], _play, env, jax.random.key(0), data=env)
        _require_types(name, env)

    def build(self, groups: Groups) -> Environment:
        return self._env

    def known(self, groups: Groups) -> Known:
        return _stated(self._env)

    def code(self, groups: Groups) -> str:
        return self._digest


def _reset_and_step(rules: Rules, words: Array) -> Any:
    state, sight = rules.reset(words[:2])
    # The barrier keeps a step's code from being folded into the constants of a first state.
    state = jax.lax.optimization_barrier(state)
    later = rules.step(state, words[2].astype(jnp.int32), words[3:])
    # Stored hashes cover the observation as floats only.
    now, then = (x._replace(integers=None) for x in (sight, later.sight))  # type: ignore[arg-type]
    return now, later._replace(sight=then)


def _play(env: Environment, key: Array) -> Any:
    state, observation = env.reset(env.reset_noise.sample(key))
    action = jax.random.randint(key, (), 0, env.spec.actions)
    return state, observation, *env.step(state, action, env.step_noise.sample(key))


def _require_types(name: str, env: Environment) -> None:
    state, observation, later, outcome = jax.eval_shape(_play, env, jax.random.key(0))
    blank, no = env.spec.blank(), np.bool(False)
    wanted = {
        "state": state,
        "observation": blank,
        "outcome": Outcome._make([blank, np.float32(0), no, no, no]),
    }
    if problem := misfit({"state": later, "observation": observation, "outcome": outcome}, wanted):
        raise InputError(f"{name} does not keep to its spec and its first state: {problem}.")


def _stated(env: Any) -> Known:
    """The optima that a user's environment gives as attributes."""
    found = {}
    for name, least in ("optimal_steps", 0), ("optimal_return", -math.inf):
        with explained(what := f"{type(env).__name__}.{name}"):
            value = getattr(env, name, None)
            found[name] = value = None if value is None else float(value)
        if value is not None and not least < value < math.inf:
            raise InputError(f"{what} is {value}. Give the true optimum, or leave it out.")
    return Known(found["optimal_steps"], found["optimal_return"])


def _make(reference: str) -> Any:
    if not reference.startswith(GYMNAX):
        return own_code.find(reference)
    if not find_spec("gymnax"):
        raise InputError(f"{reference} needs gymnax. Install hassle-jax with the extra `gymnax`.")
    import gymnax

    names = {name: name for name in gymnax.registered_envs}
    name = look_up("gymnax environment", reference.removeprefix(GYMNAX), names)
    with explained(f"gymnax.make({name!r})"):
        return gymnax.make(name)
