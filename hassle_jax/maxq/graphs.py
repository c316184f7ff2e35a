"""The task graphs of Taxi and of the two rooms."""

from functools import cache
from typing import Any

import numpy as np

from envs_jax._config.errors import InputError
from envs_jax.finite import rooms
from envs_jax.finite.taxi_rules import ABOARD, FULL, LANDMARKS, STATION, variables
from hassle_jax.maxq.tasks import Call, Primitive, Task, TaskGraph

MOVES = "South North East West"
TARGETS = np.array([*LANDMARKS, STATION])


@cache
def taxi_graph(kind: str = "standard", rules: str = "paper", fuel: bool = False) -> TaskGraph:
    """The paper's hierarchy for `envs_jax.finite.taxi` with those `rules` and `fuel`.

    `kind` is "standard", "direct" or "resource". In "direct", the root itself calls Navigate,
    Pickup and Putdown. "resource" is the standard graph with the fuel as a resource.
    """
    if kind not in ("standard", "direct", "resource") or (kind == "resource" and not fuel):
        raise InputError(
            f"Taxi has the graphs standard and direct, and with fuel resource, not {kind}."
        )
    # The fuel left after a drive depends on its start, so calls see that unless fuel is a resource.
    blind = not fuel or kind == "resource"
    cell, drive = "row column" + " fuel" * fuel, "" if blind else "row column fuel"
    refuel = [Call("Refuel", sees=f"passenger destination {drive}")] * fuel
    # Under Gymnasium's rules, Put can end at another landmark, and the root then continues.
    put = Call("Put", final=rules == "paper" and kind != "resource", sees=f"destination {drive}")
    root = Task("Root", [Call("Get", sees=f"passenger destination {drive}"), put, *refuel])
    if kind == "direct":
        drives = [
            Call("Navigate", {"target": x}, sees=f"passenger destination {drive}")
            for x in range(4 + fuel)
        ]
        root = Task("Root", [*drives, "Pickup", "Putdown", *["Fillup"] * fuel])
    tasks = [
        Task(
            "Get",
            [
                Call("Navigate", {"target": lambda s: s.passenger}, sees=f"passenger {drive}"),
                "Pickup",
            ],
            done=lambda s: s.passenger == ABOARD,
            sees=f"{cell} passenger",
        ),
        Task(
            "Put",
            [
                Call("Navigate", {"target": lambda s: s.destination}, sees=f"destination {drive}"),
                "Putdown",
            ],
            done=lambda s: s.passenger != ABOARD,
            goal=lambda s: s.passenger == s.destination,
            sees=f"{cell} destination",
        ),
        Task(
            "Refuel",
            [Call("Navigate", {"target": len(LANDMARKS)}, sees=drive), "Fillup"],
            done=lambda s: s.fuel == FULL,
            sees=cell,
        ),
        Task("Navigate", MOVES, done=_at, parameters={"target": 4 + fuel}, sees=cell),
    ]
    leaves = [
        *(
            Primitive(name, i, sees="" if blind else "last_unit")
            for i, name in enumerate(MOVES.split())
        ),
        Primitive("Pickup", 4, sees="can_pick_up"),
        Primitive("Putdown", 5, sees="drop"),
        Primitive("Fillup", 6, sees="at_station"),
    ]
    features = {
        "can_pick_up": lambda s: (s.passenger != ABOARD) & _at(s, s.passenger),
        "drop": lambda s: (s.passenger == ABOARD) * _drop(s, rules),
        "at_station": lambda s: _at(s, len(LANDMARKS)),
        "last_unit": lambda s: fuel and s.fuel == 1,
    }
    return TaskGraph(
        variables(fuel),
        [root, *tasks, *leaves],
        features=features,
        possible=lambda s: not fuel or s.fuel > 0,
        resource="fuel" if kind == "resource" else None,
    )


def _at(s: Any, target: Any) -> np.ndarray:
    return (s.row == TARGETS[target, 0]) & (s.column == TARGETS[target, 1])


def _drop(s: Any, rules: str) -> np.ndarray:
    """0 where Putdown is illegal, 1 at the destination, and 2 at any other legal landmark."""
    elsewhere = sum(_at(s, x) for x in range(len(LANDMARKS))) * (rules == "gymnasium")
    return np.where(_at(s, s.destination), 1, 2 * elsewhere)


@cache
def two_rooms_graph(kind: str = "standard") -> TaskGraph:
    """The two rooms' graph. If `kind` is "guided", Exit's pseudo-reward is each door's value."""
    if kind not in ("standard", "guided"):
        raise InputError(f"The two rooms have the graphs standard and guided, not {kind}.")

    def at_goal(s: Any) -> np.ndarray:
        return (s.row == rooms.GOAL[0]) & (s.column == rooms.GOAL[1])

    def doors(s: Any) -> np.ndarray:
        return np.where(s.row == rooms.UPPER_DOOR, -2, -6)

    moves = "North South East"
    nodes: list[Task | Primitive] = [
        Task("Root", ["Exit", Call("GotoGoal", final=True)]),
        Task(
            "Exit",
            moves,
            done=lambda s: s.column >= rooms.LEFT,
            pseudo_reward=doors if kind == "guided" else None,
        ),
        Task("GotoGoal", moves, done=lambda s: (s.column < rooms.LEFT) | at_goal(s), goal=at_goal),
        *(Primitive(name, i, sees="") for i, name in enumerate(moves.split())),
    ]
    return TaskGraph(rooms.two_rooms().variables, nodes, possible=lambda s: ~at_goal(s))
