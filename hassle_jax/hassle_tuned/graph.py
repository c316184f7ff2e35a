"""High levels that learn which HLOs border on each other, and offer only those as subgoals.

With more than two levels, each level commands the one below to reach a neighbouring cluster.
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
from envs_jax.interface import Spec
from hassle_jax.common.naming import stored_as
from hassle_jax.hassle_tuned import splitting
from hassle_jax.hassle_tuned.clusters import Clusters
from hassle_jax.hassle_tuned.level_graph import EMPTY, NOWHERE, LevelGraph, Move, Position
from hassle_jax.hassle_tuned.perception import Percept
from hassle_jax.hassle_tuned.splitting import Evidence, SplitCheck, SplitSettings
from hassle_jax.learning.advantage import Level
from hassle_jax.learning.aravq import GOAL_HLO
from hassle_jax.learning.attempt import Attempt
from hassle_jax.learning.exploration import boltzmann, temperature_at
from hassle_jax.learning.high_level import Choice
from hassle_jax.learning.layers import one_hot

NOTHING = 1e-30  # smaller values count as unknown
GRACE = 2  # attempts from one HLO before the agent grows impatient
MOST_SEARCH = 0.5  # the largest share of attempts that impatience turns into searches
ROAMING = 0.25  # temperature on the logarithm of a neighbour's visits
HORIZONS = 3  # how many times further a level looks than the one below
CLUSTER_TIMEOUT = 64  # attempts after which an upper level has missed its subgoal
STEP_GAMMA = 0.985


class GraphSettings(Settings):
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
    step_gamma: Fraction = Field(STEP_GAMMA, description="discount per step, beside high.gamma")
    alpha_missed: Fraction = Field(0.07, description="learning rate of equation 2")
    impatience: Fraction = Field(
        0.042, description="probability of a search, per return to an HLO since the last goal"
    )

    def unused(self, spec: Spec) -> dict[str, str]:
        return {"district": "agent.graph.levels is 2"} if self.levels == 2 else {}

    def frozen(self) -> "GraphSettings":
        """Impatience stays: with no learning, it is the only way out of a loop."""
        return self.model_copy(update={"alpha_missed": 0.0})


@stored_as(levels="charts", clusters="districts")
class GraphParams(NamedTuple):
    levels: tuple[LevelGraph, ...]
    clusters: tuple[Clusters, ...]  # of the nodes of each level but the top
    visits: Array  # f32[hlos], attempts from each HLO since the last goal
    evidence: Evidence | None


class Stay(NamedTuple):
    """What one level has done since it entered its current node. It learns when the stay ends."""

    at: Position
    slot: Array  # i32[], the slot of its subgoal, or EMPTY
    attempts: Array  # i32[]; this and the next two leave out the attempt under way
    reward: Array  # f32[]
    discount: Array  # f32[]

    @staticmethod
    def begin(at: Position) -> "Stay":
        return Stay(at, jnp.int32(EMPTY), jnp.int32(0), jnp.float32(0), jnp.float32(1))

    def after(self, attempt: Attempt, level: int) -> "Stay":
        assert attempt.discount is not None
        discount = self.discount * attempt.discount ** (1 / HORIZONS**level)
        reward = self.reward + self.discount * attempt.reward
        return Stay(self.at, self.slot, self.attempts + 1, reward, discount)


@stored_as(stays="legs", pending="doubt")
class Context(NamedTuple):
    stays: tuple[Stay, ...]
    pending: SplitCheck | None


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
        """It may still ask for splits, but a frozen perception ignores that."""
        return replace(self, level=self.level.frozen(greedy), settings=self.settings.frozen())

    def init(self, key: Array) -> tuple[GraphParams, Choice]:
        s, upper = self.settings, self.settings.levels - 2
        commands = [s.neighbours] * upper + [1]
        levels = tuple(LevelGraph.init(self.hlos, s.neighbours, n, s.memory) for n in commands)
        clusters = tuple(Clusters.init(self.hlos) for _ in range(upper))
        evidence = pending = None
        if self.split:
            evidence = Evidence.init(self.hlos, s.neighbours, self.place_size)
            pending = SplitCheck.init(self.place_size)
        params = GraphParams(levels, clusters, jnp.zeros(self.hlos, jnp.float32), evidence)
        return params, Choice(Context(self._nowhere(), pending), None, jnp.int32(GOAL_HLO))

    def inherit(self, new: GraphParams, old: GraphParams) -> GraphParams:
        levels = [
            level._replace(
                neighbours=jnp.where(level.neighbours == GOAL_HLO, EMPTY, level.neighbours)
            )
            for level in old.levels
        ]
        levels[-1] = levels[-1]._replace(values=new.levels[-1].values)
        return new._replace(levels=tuple(levels), clusters=old.clusters)

    def forget(self, context: Context) -> Context:
        return context._replace(stays=self._nowhere())

    def choose(
        self,
        params: GraphParams,
        context: Context,
        last: Attempt,
        percept: Percept,
        time: Array,
        noise: Array,
    ) -> Choice:
        start, gumbels = last.landing(percept.hlo), noise[1:].reshape(len(context.stays), -1)
        stays = [stay for stay, _, _ in self._advance(params.clusters, context.stays, last, start)]
        command, temperature = jnp.int32(0), temperature_at(self.level, time)
        for i in reversed(range(len(stays))):
            offered = read(params.levels[i].offered(stays[i].at), jnp.maximum(command, 0))
            scale, _ = largest(jnp.where(offered == -jnp.inf, 0, jnp.abs(offered)))
            slot = boltzmann(offered, temperature * scale, gumbels[i])
            command = jnp.where((scale > NOTHING) & (command != EMPTY), slot, EMPTY)
            stays[i] = stays[i]._replace(slot=command)

        visits = read(params.visits, start)
        impatience = self.settings.impatience * (visits + 1 - GRACE)
        probability = jnp.exp(-jnp.exp(-noise[0]))  # turns a Gumbel variable into a uniform one
        if self.settings.roam:
            other = _roam(params, start, gumbels[0], searches=probability < MOST_SEARCH)
            command = jnp.where(command == EMPTY, other, command)
            slot = jnp.maximum(command, 0)
        searching = (command == EMPTY) | (probability < jnp.minimum(impatience, MOST_SEARCH))
        stays[0] = stays[0]._replace(slot=jnp.where(searching, EMPTY, command))
        subgoal = jnp.where(searching, start, read_now(params.levels[0].neighbours, start, slot))
        if not (self.split and params.evidence):
            return Choice(Context(tuple(stays), None), None, subgoal)
        pending = splitting.check(
            self.split, params.evidence, percept, start, stays[0].slot, visits
        )
        return Choice(Context(tuple(stays), pending), None, subgoal)

    def learn(
        self, params: GraphParams, choice: Choice, attempt: Attempt, percept: Percept, ended: Array
    ) -> GraphParams:
        context: Context = choice.context
        split = ended & (context.pending.led_to_split(percept) if context.pending else False)
        clusters = self._group(params, attempt, split, ended)
        ends = self._advance(clusters, context.stays, attempt, attempt.landing(percept.hlo))
        levels, command = list(params.levels), None
        for i in reversed(range(len(levels))):
            ahead, reached, over = ends[i]
            stay, level = context.stays[i].after(attempt, i), levels[i]
            reward, next_value = stay.reward[None], stay.discount * level.value(ahead.at)
            if command is not None:  # hindsight: reward the command for the cluster reached
                reward = one_hot(command, self.settings.neighbours, stay.discount)
                next_value = jnp.where(command == EMPTY, next_value, 0)
            move = Move(stay.at, stay.slot, reached, reward, next_value)
            levels[i] = level.learn(self.level, self.settings.alpha_missed, move, ended & over)
            slot, new = level.slot_for(stay.at.node, reached)
            command = jnp.where(reached == stay.at.node, EMPTY, slot)

        scored = ended & (attempt.seen == GOAL_HLO)
        evidence, pending = params.evidence, context.pending
        visits = jnp.where(scored, 0, add(params.visits, attempt.start, value=jnp.float32(ended)))
        if evidence and pending:
            arrived, failed = ended & attempt.moved, ended & attempt.missed & pending.elsewhere
            evidence = splitting.note_arrival(evidence, pending, attempt.start, slot, new, arrived)
            evidence = splitting.note_end(evidence, attempt.start, failed, scored, split)
        return GraphParams(tuple(levels), clusters, visits, evidence)

    def _nowhere(self) -> tuple[Stay, ...]:
        nowhere = Position(jnp.int32(NOWHERE), jnp.int32(NOWHERE))
        return tuple(Stay.begin(nowhere) for _ in range(self.settings.levels - 1))

    def _advance(
        self, clusters: tuple[Clusters, ...], stays: tuple[Stay, ...], last: Attempt, landing: Array
    ) -> list[tuple[Stay, Array, Array]]:
        """Per level: its stay after an attempt, the node reached, and whether a stay ended."""
        ends, reached = [], last.seen
        for i, stay in enumerate(stays):
            if i:
                reached, landing = (read(clusters[i - 1].of, x) for x in (reached, landing))
            stayed, stay = reached == stay.at.node, stay.after(last, i)
            over = ~stayed | (stay.attempts >= (CLUSTER_TIMEOUT if i else 1))
            if i:  # it also ends if the level below had to search
                over |= stays[i - 1].slot == EMPTY
            before = jnp.where(stayed, stay.at.before, stay.at.node)
            ahead = Position(landing, jnp.where(reached == GOAL_HLO, NOWHERE, before))
            ends.append((select(over, Stay.begin(ahead), stay), reached, over))
        return ends

    def _group(
        self, params: GraphParams, attempt: Attempt, split: Array, ended: Array
    ) -> tuple[Clusters, ...]:
        """A node that is entered for the first time joins the cluster that the agent came from."""
        grouped, host, node = [], attempt.start, attempt.seen
        # An HLO that was split off joins even a full cluster, which it might otherwise cut in two.
        most = jnp.where(split, self.hlos, self.settings.district)
        for level, clusters in zip(params.levels, params.clusters, strict=False):
            first = (read(level.neighbours, node, 0) == EMPTY) & (node != host) & (node != GOAL_HLO)
            grouped.append(clusters.adopt(node, host, most, ended & first))
            host, node = read(grouped[-1].of, host), read(grouped[-1].of, node)
        return tuple(grouped)


def _roam(params: GraphParams, start: Array, gumbel: Array, searches: Array) -> Array:
    """The slot of a neighbour that was seldom visited since the last goal, or EMPTY."""
    around = read(params.levels[0].neighbours, start)
    visits = params.visits.at[jnp.maximum(around, 0)].get(mode="promise_in_bounds")
    slot = boltzmann(jnp.where(around == EMPTY, -jnp.inf, -jnp.log1p(visits)), ROAMING, gumbel)
    return jnp.where(searches | (around == EMPTY).all(), EMPTY, slot)
