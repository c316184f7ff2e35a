"""Dietterich's Taxi: fetch a passenger from one landmark, and take them to another."""

from collections.abc import Iterator
from functools import lru_cache, partial
from typing import Annotated, Any, Literal

from pydantic import Field

from envs_jax._config.overrides import override
from envs_jax._config.settings import STATIC, Count, Fraction, Settings
from envs_jax.finite.mdp import Mdp

SOUTH, NORTH, EAST, WEST, PICKUP, PUTDOWN, FILLUP = range(7)
MOVES = {SOUTH: (1, 0), NORTH: (-1, 0), EAST: (0, 1), WEST: (0, -1)}
SIDE = 5
WALLS = {(0, 1), (1, 1), (3, 0), (4, 0), (3, 2), (4, 2)}  # cells with a wall to their east
LANDMARKS = (0, 0), (0, 4), (4, 0), (4, 3)  # red, green, yellow, blue
STATION = 3, 2
ABOARD = 4  # in place of the passenger's landmark
FULL, FIRST_FUEL = 14, range(5, 13)
STEP, FARE, ILLEGAL, DRY = -1, 20, -10, -20

Result = tuple[float, Any, float, bool]


class TaxiSettings(Settings):
    rules: Annotated[Literal["paper", "gymnasium"], STATIC] = Field(
        "paper", description="paper, or gymnasium for the rules of Gymnasium's Taxi-v4"
    )
    slip: Annotated[float, Field(ge=0, lt=1)] = Field(
        0.0, description="probability that a move goes sideways"
    )
    fickle: Fraction = Field(0.0, description="probability that the passenger changes destination")
    fuel: Annotated[bool, STATIC] = Field(False, description="moves burn fuel, which can run out")
    timeout: Count = Field(100_000, description="steps after which an episode is truncated")


def taxi(**settings: Any) -> Mdp:
    """Taxi as an `Mdp`, by default the paper's. The keywords are the fields of `TaxiSettings`."""
    return _build(
        override(
            {"env": TaxiSettings()}, {f"env.{k}": x for k, x in settings.items() if k != "timeout"}
        )["env"]
    )


@lru_cache(64)
def _build(s: TaxiSettings) -> Mdp:
    # `unsure`: the passenger may still change their mind.
    hidden = {"unsure": 2} if s.fickle else {}
    rules, start = partial(_rules, s), partial(_starts, s)
    return Mdp.build(
        hidden | variables(s.fuel), 6 + s.fuel, rules, start, hidden=list(hidden), name="taxi"
    )


def variables(fuel: bool) -> dict[str, int]:
    """The variables that an agent sees. Without fuel, states are numbered as in Gymnasium."""
    sizes = {"row": SIDE, "column": SIDE, "passenger": 5, "destination": 4}
    return sizes | {"fuel": FULL + 1} if fuel else sizes


def _starts(s: TaxiSettings, x: Any) -> bool:
    waiting = x.passenger != ABOARD and (s.rules == "paper" or x.passenger != x.destination)
    return waiting and (not s.fickle or x.unsure == 1) and (not s.fuel or x.fuel in FIRST_FUEL)


def _rules(s: TaxiSettings, x: Any, action: int) -> Iterator[Result]:
    if action not in MOVES:
        yield 1, *_serve(s, x, action)
        return
    down, across = MOVES[action]
    blocked = _moved(x, down, across) == x
    slip = 0 if blocked and s.rules == "gymnasium" else s.slip
    for p_move, way in (
        (1 - slip, (down, across)),
        (slip / 2, (across, down)),
        (slip / 2, (-across, -down)),
    ):
        for p_destination, after in _destinations(s, x, _moved(x, *way)):
            after = after._replace(fuel=max(x.fuel - 1, 0)) if s.fuel else after
            dry = s.fuel and after.fuel == 0
            yield p_move * p_destination, after, STEP + DRY * dry, dry


def _moved(x: Any, down: int, across: int) -> Any:
    row, column = x.row + down, x.column + across
    walled = across and (row, min(column, x.column)) in WALLS
    inside = 0 <= row < SIDE and 0 <= column < SIDE
    return x._replace(row=row, column=column) if inside and not walled else x


def _destinations(s: TaxiSettings, before: Any, after: Any) -> list[tuple[float, Any]]:
    """A fickle passenger may change destination after the first move on board."""
    if not (s.fickle and before.unsure and before.passenger == ABOARD and after != before):
        return [(1, after)]
    weights = [1 - s.fickle if x == after.destination else s.fickle / 3 for x in range(4)]
    return [(p, after._replace(unsure=0, destination=x)) for x, p in enumerate(weights)]


def _serve(s: TaxiSettings, x: Any, action: int) -> tuple[Any, float, bool]:
    cell, is_paper = (x.row, x.column), s.rules == "paper"
    here = LANDMARKS.index(cell) if cell in LANDMARKS else None
    if action == PICKUP and x.passenger == here:
        return x._replace(passenger=ABOARD), STEP, False
    if action == PUTDOWN and x.passenger == ABOARD and here == x.destination:
        return x._replace(passenger=here), FARE + STEP * is_paper, True
    if action == PUTDOWN and x.passenger == ABOARD and here is not None and not is_paper:
        return x._replace(passenger=here), STEP, False
    if action == FILLUP and cell == STATION:
        return x._replace(fuel=FULL), STEP, False
    return x, ILLEGAL, False
