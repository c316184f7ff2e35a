"""The three ways to a policy, and a policy that a user can follow."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np
from pydantic import BaseModel, Field

from envs_jax._config.errors import InputError
from envs_jax._config.overrides import look_up, override, validate
from envs_jax.sensing.diagnosis import STOP, Names, Problem
from envs_jax.sensing.units import Unit
from hassle_jax.run.placement import Placement
from hassle_jax.run.programs import cached_on_disk
from hassle_jax.sensing.diagnosis import exact, training, tree
from hassle_jax.sensing.diagnosis.rbf import RbfSettings
from hassle_jax.sensing.diagnosis.steps import Policy, greedy, observed, views

METHODS = dict.fromkeys(["auto", "exact", "greedy", "rbf"])
SMALL = 10**6  # work up to which "auto" means "exact"


class Request(BaseModel):
    seed: int = Field(ge=0, le=4_000_000_000)


class Solver(NamedTuple):
    settings: RbfSettings
    seed: int
    placement: Placement
    progress: bool

    @staticmethod
    def choose(
        settings: Mapping[str, Any] | None,
        seed: int,
        device: str,
        cores: int | None,
        progress: bool,
    ) -> "Solver":
        rbf = override({"rbf": RbfSettings()}, settings or {})["rbf"]
        seed = validate(Request, {"seed": seed}).seed
        return Solver(rbf, seed, Placement.choose(device, cores=cores), progress)

    @property
    def device(self) -> Any:
        """For all but the training of "rbf", which may use several."""
        return self.placement.devices[0]

    def policies(self, method: str, problems: Sequence[Problem]) -> list[Policy]:
        if method == "rbf":
            return training.train(problems, *self)
        return list(map(exact.solve if method == "exact" else greedy, problems))


def as_methods(method: str | Sequence[str], settings: Mapping[str, Any] | None) -> list[str]:
    """Refuses settings that none of the methods can use."""
    methods = [x.lower() for x in ([method] if isinstance(method, str) else method or ["auto"])]
    for name in methods:
        look_up("method", name, METHODS)
    if settings and not {"auto", "rbf"} & set(methods):
        raise InputError(
            f"Only the method rbf uses {', '.join(settings)}, and not {' or '.join(methods)}. "
            "Choose rbf, or leave that out."
        )
    return methods


def resolved(method: str, problem: Problem) -> str:
    if method == "auto":
        try:
            exact.solve(problem, SMALL)
        except exact.TooLarge:
            return "rbf"
        return "exact"
    return method


def unused_note(settings: Iterable[str]) -> str:
    return f"Not used, as auto chose the method exact and not rbf: {', '.join(settings)}"


@dataclass(frozen=True, eq=False, repr=False)
class Strategy:
    """A policy of tests and repairs. It prints as a tree."""

    problem: Problem
    names: Names
    policy: Policy
    device: Any = None  # the policy is computed as it is followed, so that needs a device too

    def expected_cost(self) -> float:
        """Exact under the model's probabilities, so optimistic if they were fitted to a table."""
        with jax.default_device(self.device):
            return exact.expected_cost(self.problem, self.policy)

    def tree(self, nodes: int = 20) -> tree.Node:
        """Nested dictionaries, which show what follows the likeliest `nodes` actions."""
        with jax.default_device(self.device):
            return tree.grow(self.problem, self.names, self.policy, nodes)

    def next(self, results: Sequence[str | None] = ()) -> tuple[str, str]:
        """("action", NAME) or ("diagnosis", NAME), after these results. None is no result."""
        with jax.default_device(self.device):
            return self._follow(results)

    def _follow(self, results: Sequence[str | None]) -> tuple[str, str]:
        state = self.problem.model.start()[None]
        for word in results:
            if (action := self.policy(state))[0] == STOP:
                raise InputError("There are more results than the policy asks for.")
            known = {name: i for i, name in enumerate(self.names.results[action[0]])}
            result = -1 if word is None else look_up("result", word, known)
            state = observed(self.problem, state, action, np.array([result]))
        if (action := self.policy(state))[0] == STOP:
            return "diagnosis", self.names.diagnoses[views(self.problem, state).diagnosis[0]]
        return "action", self.names.actions[action[0]]

    def __repr__(self) -> str:
        return "\n".join(tree.lines(self.tree()))


def troubleshoot(
    unit: Unit,
    method: str = "auto",
    *,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    device: str = "auto",
    cores: int | None = None,
    progress: bool = True,
) -> Strategy:
    """Finds a policy of tests and repairs for a unit whose probabilities are known.

    Args:
        unit: From `envs_jax.sensing.Unit.build`.
        method, settings, seed: As for `diagnose`.
        device, cores, progress: As for `train`.
    """
    solver = Solver.choose(settings, seed, device, cores, progress)
    (method,) = as_methods(method, settings)
    with cached_on_disk(), jax.default_device(solver.device):
        method = resolved(method, unit.problem)
        if settings and method != "rbf":
            warnings.warn(unused_note(settings), stacklevel=2)
        (policy,) = solver.policies(method, [unit.problem])
    return Strategy(*unit, policy, solver.device)
