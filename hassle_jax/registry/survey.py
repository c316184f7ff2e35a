"""The exact figures of a task graph in a world."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from envs_jax._config.errors import InputError
from envs_jax.finite import Mdp
from hassle_jax.maxq.exact import solve
from hassle_jax.maxq.layout import stored_values
from hassle_jax.maxq.safety import Safety, check_abstraction
from hassle_jax.maxq.tasks import TaskGraph
from hassle_jax.registry.catalog import choose_learner, choose_world
from hassle_jax.registry.configs import in_force, resolve
from hassle_jax.registry.finite_worlds import FiniteWorld
from hassle_jax.registry.maxq import MaxqLearner


@dataclass(frozen=True)
class Survey:
    """`str` gives it in words."""

    optimal_return: float | None
    hierarchical_return: float | None  # that of the recursively optimal policy
    stored_values: dict[str, int]  # by table
    safety: Safety

    def __str__(self) -> str:
        returns = {"optimal": self.optimal_return, "recursively optimal": self.hierarchical_return}
        rows = [f"{name + ' return':<27} {x:,.6f}" for name, x in returns.items() if x is not None]
        rows += [f"{'stored values':<27} {sum(self.stored_values.values()):,}"]
        rows += [f"  {name:<25} {size:,}" for name, size in self.stored_values.items()]
        return "\n".join([*rows, str(self.safety)])


def survey(
    env: Any = "taxi", agent: Any = "maxq", settings: Mapping[str, Any] | None = None
) -> Survey:
    """Solves a world and a task graph exactly, and checks the graph's abstractions.

    Args:
        env: "taxi", "taxi-fickle", "taxi-fuel", "two-rooms", an `Mdp`, or "FILE.py:NAME".
        agent: "maxq" for the world's own graph, a `TaskGraph`, or "FILE.py:NAME".
        settings: As for `train`. With an `agent.gamma` below 1, the returns are discounted.
    """
    learner, world = choose_learner(agent), choose_world(env)
    groups = resolve(learner, world, "tuned", settings or {})
    graph, mdp = graph_and_mdp(learner, world, groups)
    in_force(learner, world, groups, required=settings or {})
    s = groups["agent"]
    best = mdp.optimal_values(s.gamma)
    return Survey(
        None if best is None else float(mdp.start @ best.max(axis=1)),
        solve(graph, mdp, s.gamma, s.rule == "maxq-q").mean_return,
        stored_values(graph, s.abstraction),
        check_abstraction(graph, mdp, s.gamma, s.abstraction, s.rule == "maxq-q"),
    )


def graph_and_mdp(learner: Any, world: Any, groups: Any) -> tuple[TaskGraph, Mdp]:
    if not isinstance(learner, MaxqLearner):
        raise InputError(f"{learner.name} has no task graph. Give maxq, or a TaskGraph.")
    if not isinstance(world, FiniteWorld):
        raise InputError(f"{world.name} has no tables to solve. Give taxi, two-rooms or an Mdp.")
    return learner.layout(groups).unrolled.graph, world.mdp(groups)
