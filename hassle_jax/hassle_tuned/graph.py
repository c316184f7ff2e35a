"""High levels that learn which HLOs border on each other, and offer only those as subgoals.

With more than two levels, each level commands the one below to reach a neighbouring district.
Lists over levels run upwards, from the one whose nodes are HLOs.
"""

from dataclasses import dataclass, field, replace
from typing import Annotated, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array
from pydantic import Field

from envs_jax._config.settings import STATIC, Count, Fraction, Settings
from envs_jax._xla.arrays import add, largest, read, read_now, select
from hassle_jax.hassle_tuned import splitting
from hassle_jax.hassle_tuned.clusters import Clusters
from hassle_jax.hassle_tuned.level_graph import EMPTY, NOWHERE, LevelGraph, Move, Position
from hassle_jax.hassle_tuned.splitting import Doubt, Evidence, SplitSettings
from hassle_jax.learning.advantage import Level
from hassle_jax.learning.aravq import GOAL_HLO
from hassle_jax.learning.attempt import Attempt
from hassle_jax.learning.exploration import boltzmann, temperature_at
from hassle_jax.learning.high_level import Choice
from hassle_jax.learning.layers import one_hot
from hassle_jax.learning.perception import Percept

NOTHING = 1e-30  # values below this say nothing about a reward
GRACE = 2  # attempts from one HLO before the agent grows impatient
MOST_SEARCH = 0.5  # share of attempts, however impatient it is
ROAMING = 0.25  # temperature on the logarithm of a neighbour's visits
HORIZONS = 3  # how many times further a level looks than the one below
DISTRICT_TIMEOUT = 64  # attempts after which an upper level has missed its subgoal


class GraphSettings(Settings):
    on: Annotated[bool, STATIC] = Field(
        False, description="offer only subgoals that were reached from here, and search otherwise"
    )
    levels: Annotated[int, STATIC] = Field(
        2, ge=2, le=5, description="levels of the hierarchy, the subpolicies included"
    )
    district: Count = Field(3, description="most nodes that form one node of the level above")
    neighbours: Annotated[int, STATIC] = Field(
        12, ge=2, le=64, description="most subgoals that one node remembers"
    )
    memory: Annotated[bool, STATIC] = Field(True, description="values depend on the HLO before")
    roam: Annotated[bool, STATIC] = Field(
        False, description="with no value to go by, head for little-visited HLOs between searches"
    )
    step_gamma: Fraction = Field(0.985, description="discount per step, beside high.gamma")
    alpha_missed: Fraction = Field(0.07, description="learning rate of equation 2")
    impatience: Fraction = Field(
        0.042, description="probability of a search, per return to an HLO since the last goal"
    )

    def frozen(self) -> "GraphSettings":
        """Impatience stays: with no learning, it is the only way out of a loop."""
        return self.model_copy(update={"alpha_missed": 0.0})


class Knowledge(NamedTuple):
    charts: tuple[LevelGraph, ...]
    districts: tuple[Clusters, ...]  # one fewer
    visits: Array  # f32[hlos], attempts from each since the last goal
    evidence: Evidence | None


class Leg(NamedTuple):
    """One level's stay in one node."""

    at: Position
    slot: Array  # i32[], of its subgoal; EMPTY if it has none
    attempts: Array  # i32[], before the one under way; likewise the next two
    reward: Array  # f32[]
    discount: Array  # f32[]

    @staticmethod
    def begin(at: Position) -> "Leg":
        return Leg(at, jnp.int32(EMPTY), jnp.int32(0), jnp.float32(0), jnp.float32(1))

    def after(self, attempt: Attempt, level: int) -> "Leg":
        assert attempt.discount is not None
        discount = self.discount * attempt.discount ** (1 / HORIZONS**level)
        reward = self.reward + self.discount * attempt.reward
        return Leg(self.at, self.slot, self.attempts + 1, reward, discount)


class Route(NamedTuple):
    legs: tuple[Leg, ...]
    doubt: Doubt | None


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Graph:
    """A `HighLevel`. It calls for a search by making the current HLO the subgoal."""

    level: Level
    settings: GraphSettings
    split: SplitSettings | None
    hlos: int = field(metadata={"static": True})
    place_size: int = field(metadata={"static": True})

    @property
    def draws(self) -> int:
        return 1 + (self.settings.levels - 1) * self.settings.neighbours

    def frozen(self, greedy: bool) -> Self:
        """It may still ask for splits, which a frozen perception does not make."""
        return replace(self, level=self.level.frozen(greedy), settings=self.settings.frozen())

    def init(self, key: Array) -> tuple[Knowledge, Choice]:
        s, upper = self.settings, self.settings.levels - 2
        commands = [s.neighbours] * upper + [1]
        charts = tuple(LevelGraph.init(self.hlos, s.neighbours, n, s.memory) for n in commands)
        districts = tuple(Clusters.init(self.hlos) for _ in range(upper))
        evidence = doubt = None
        if self.split:
            evidence = Evidence.init(self.hlos, s.neighbours, self.place_size)
            doubt = Doubt.init(self.place_size)
        knowledge = Knowledge(charts, districts, jnp.zeros(self.hlos, jnp.float32), evidence)
        return knowledge, Choice(Route(self._nowhere(), doubt), None, jnp.int32(GOAL_HLO))

    def inherit(self, new: Knowledge, old: Knowledge) -> Knowledge:
        charts = [
            chart._replace(
                neighbours=jnp.where(chart.neighbours == GOAL_HLO, EMPTY, chart.neighbours)
            )
            for chart in old.charts
        ]
        charts[-1] = charts[-1]._replace(values=new.charts[-1].values)
        return new._replace(charts=tuple(charts), districts=old.districts)

    def forget(self, context: Route) -> Route:
        return context._replace(legs=self._nowhere())

    def choose(
        self,
        known: Knowledge,
        context: Route,
        last: Attempt,
        percept: Percept,
        time: Array,
        noise: Array,
    ) -> Choice:
        start, gumbels = percept.landing(last), noise[1:].reshape(len(context.legs), -1)
        legs = [leg for leg, _, _ in self._advance(known.districts, context.legs, last, start)]
        command, temperature = jnp.int32(0), temperature_at(self.level, time)
        for i in reversed(range(len(legs))):
            offered = read(known.charts[i].offered(legs[i].at), jnp.maximum(command, 0))
            scale, _ = largest(jnp.where(offered == -jnp.inf, 0, jnp.abs(offered)))
            slot = boltzmann(offered, temperature * scale, gumbels[i])
            command = jnp.where((scale > NOTHING) & (command != EMPTY), slot, EMPTY)
            legs[i] = legs[i]._replace(slot=command)

        visits = read(known.visits, start)
        impatience = self.settings.impatience * (visits + 1 - GRACE)
        probability = jnp.exp(-jnp.exp(-noise[0]))  # uniform
        if self.settings.roam:
            other = _roam(known, start, gumbels[0], searches=probability < MOST_SEARCH)
            command = jnp.where(command == EMPTY, other, command)
            slot = jnp.maximum(command, 0)
        searching = (command == EMPTY) | (probability < jnp.minimum(impatience, MOST_SEARCH))
        legs[0] = legs[0]._replace(slot=jnp.where(searching, EMPTY, command))
        subgoal = jnp.where(searching, start, read_now(known.charts[0].neighbours, start, slot))
        if not (self.split and known.evidence):
            return Choice(Route(tuple(legs), None), None, subgoal)
        doubt = splitting.doubt(self.split, known.evidence, percept, start, legs[0].slot, visits)
        return Choice(Route(tuple(legs), doubt), None, subgoal, doubt.radius)

    def learn(
        self, known: Knowledge, choice: Choice, attempt: Attempt, percept: Percept, ended: Array
    ) -> Knowledge:
        route: Route = choice.context
        split = ended & (route.doubt.led_to_split(percept) if route.doubt else False)
        districts = self._group(known, attempt, split, ended)
        ends = self._advance(districts, route.legs, attempt, percept.landing(attempt))
        charts, command = list(known.charts), None
        for i in reversed(range(len(charts))):
            (ahead, reached, over), leg, chart = ends[i], route.legs[i].after(attempt, i), charts[i]
            reward, next_value = leg.reward[None], leg.discount * chart.value(ahead.at)
            if command is not None:  # paid for the district that was reached, asked for or not
                reward = one_hot(command, self.settings.neighbours, leg.discount)
                next_value = jnp.where(command == EMPTY, next_value, 0)
            move = Move(leg.at, leg.slot, reached, reward, next_value)
            charts[i] = chart.learn(self.level, self.settings.alpha_missed, move, ended & over)
            slot, new = chart.slot_for(leg.at.node, reached)
            command = jnp.where(reached == leg.at.node, EMPTY, slot)

        scored, evidence, doubt = ended & (attempt.seen == GOAL_HLO), known.evidence, route.doubt
        visits = jnp.where(scored, 0, add(known.visits, attempt.start, value=jnp.float32(ended)))
        if evidence and doubt:
            arrived, failed = ended & attempt.moved, ended & attempt.missed & doubt.elsewhere
            evidence = splitting.note_arrival(evidence, doubt, attempt.start, slot, new, arrived)
            evidence = splitting.note_end(evidence, attempt.start, failed, scored, split)
        return Knowledge(tuple(charts), districts, visits, evidence)

    def _nowhere(self) -> tuple[Leg, ...]:
        nowhere = Position(jnp.int32(NOWHERE), jnp.int32(NOWHERE))
        return tuple(Leg.begin(nowhere) for _ in range(self.settings.levels - 1))

    def _advance(
        self, districts: tuple[Clusters, ...], legs: tuple[Leg, ...], last: Attempt, landing: Array
    ) -> list[tuple[Leg, Array, Array]]:
        """Per level: its leg after an attempt, the node reached, and whether a leg ended."""
        ends, reached = [], last.seen
        for i, leg in enumerate(legs):
            if i:
                reached, landing = (read(districts[i - 1].of, x) for x in (reached, landing))
            stayed, leg = reached == leg.at.node, leg.after(last, i)
            over = ~stayed | (leg.attempts >= (DISTRICT_TIMEOUT if i else 1))
            if i:  # the level below knew no way to the subgoal
                over |= legs[i - 1].slot == EMPTY
            before = jnp.where(stayed, leg.at.before, leg.at.node)
            ahead = Position(landing, jnp.where(reached == GOAL_HLO, NOWHERE, before))
            ends.append((select(over, Leg.begin(ahead), leg), reached, over))
        return ends

    def _group(
        self, known: Knowledge, attempt: Attempt, split: Array, ended: Array
    ) -> tuple[Clusters, ...]:
        """A node that is entered for the first time joins the district that the agent came from."""
        grouped, host, node = [], attempt.start, attempt.seen
        # An HLO that was split off must stay, or it could cut its district in two.
        most = jnp.where(split, self.hlos, self.settings.district)
        for chart, districts in zip(known.charts, known.districts, strict=False):
            first = (read(chart.neighbours, node, 0) == EMPTY) & (node != host) & (node != GOAL_HLO)
            grouped.append(districts.adopt(node, host, most, ended & first))
            host, node = read(grouped[-1].of, host), read(grouped[-1].of, node)
        return tuple(grouped)


def _roam(known: Knowledge, start: Array, gumbel: Array, searches: Array) -> Array:
    """The slot of a neighbour that was seldom visited since the last goal, or EMPTY."""
    around = read(known.charts[0].neighbours, start)
    visits = known.visits.at[jnp.maximum(around, 0)].get(mode="promise_in_bounds")
    slot = boltzmann(jnp.where(around == EMPTY, -jnp.inf, -jnp.log1p(visits)), ROAMING, gumbel)
    return jnp.where(searches | (around == EMPTY).all(), EMPTY, slot)
