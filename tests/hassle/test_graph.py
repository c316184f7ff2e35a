"""The graph's high levels against cases worked by hand."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from envs_jax.noise import gumbel
from hassle_jax.hassle_tuned.graph import Graph, GraphSettings
from hassle_jax.hassle_tuned.perception import Percept
from hassle_jax.hassle_tuned.splitting import COARSE, FINE, SplitSettings
from hassle_jax.learning.advantage import Level
from hassle_jax.learning.aravq import Codebook
from hassle_jax.learning.attempt import Attempt
from helpers import assert_rate, random_words

choose, learn = jax.jit(Graph.choose), jax.jit(Graph.learn)


class Player:
    """Tells the graph what its attempts came to. Each one discounts by a half."""

    def __init__(self, alpha=1.0, temperature=1e-6, **settings):
        settings = {"neighbours": 3, "impatience": 0, "alpha_missed": 0.25} | settings
        level = Level(alpha=alpha, gamma=1, kappa=1, temperature=temperature)
        split = SplitSettings(successes=3, failures=2, returns=6, goals=4)
        self.graph = Graph(level, GraphSettings(**settings), split, 8, place_size=1)
        self.known, self.choice = self.graph.init(None)

    def choose(self, noise=None, place=0):
        noise = np.zeros(self.graph.draws, np.float32) if noise is None else noise
        percept = Percept(Codebook(None, 8), self.hlo, jnp.float32([place]))
        return choose(self.graph, self.known, self.choice.context, self.last, percept, 0.0, noise)

    def episode(self, start, *reached, reward=8.0, place=0, ended=True, grown=0):
        """Returns the subgoals. The goal, 0, ends the episode."""
        self.choice = self.choice._replace(context=self.graph.forget(self.choice.context))
        self.hlo, subgoals = jnp.int32(start), []
        self.last = Attempt.begin(*jnp.int32([start, start, 0]), timed=True)
        for hlo in jnp.int32(reached):
            self.choice = self.choose(place=place)
            subgoals.append(int(self.choice.subgoal))
            attempt = Attempt.begin(self.hlo, self.choice.subgoal, jnp.int32(0), timed=True)
            self.hlo, self.last = hlo, attempt.after_step(hlo, reward * (hlo == 0), 0.5)
            percept = Percept(Codebook(None, 8 + grown), hlo, None)
            self.known = learn(self.graph, self.known, self.choice, self.last, percept, ended)
        return subgoals

    def values(self, node, before=None, level=0, command=0):
        graph = self.known.levels[level]
        neighbours = graph.neighbours[node].tolist()
        row = graph.values[node, 0 if before is None else 1 + neighbours.index(before), command]
        return {
            n: pytest.approx(x) for n, x in zip(neighbours, row.tolist(), strict=True) if n >= 0
        }


def test_it_searches_until_a_reward_has_spread_to_it():
    player = Player(alpha=0.5, memory=False)
    assert player.episode(1, 2, 0) == [1, 2]
    assert (player.values(1), player.values(2)) == ({2: 0}, {0: 4})
    assert player.episode(1, 2, 0) == [1, 0]
    assert (player.values(1), player.values(2)) == ({2: 1}, {0: 6})
    assert player.episode(1, 2, 0) == [2, 0]


def test_nothing_is_learned_before_an_attempt_has_ended():
    player = Player()
    before = player.known
    player.episode(1, 2, 0, ended=False)
    jax.tree.map(np.testing.assert_array_equal, player.known, before)


@pytest.mark.parametrize(
    ("reward", "reached", "expected"),
    [
        (8, 1, {0: 6}),
        (8, 2, {0: 6, 2: 0}),
        (-8, 1, {0: -7}),  # towards what came of it, 0.5 * -8, not towards 0
    ],
)
def test_equation_2(reward, reached, expected):
    player = Player()
    player.episode(1, 0, reward=reward)
    assert player.episode(1, reached) == [0]
    assert player.values(1) == expected


def test_memory_tells_two_ways_into_one_hlo_apart():
    player = Player()
    player.episode(5, 1, 5, 2, 5)
    player.episode(3, 0)
    player.episode(1, 5, 3)
    player.episode(2, 5, 1)
    assert player.values(5, before=1) == {1: 0, 2: 0, 3: 4}
    assert player.values(5, before=2) == player.values(5) == {1: 0, 2: 0, 3: 0}


def test_a_new_neighbour_takes_the_place_of_the_least_valued():
    player = Player(memory=False, alpha_missed=0)
    for hlo, reward in (2, 6), (3, 2), (4, 8), (5, 4):
        player.episode(hlo, 0, reward=reward)
        player.episode(1, hlo)
    assert player.values(1) == {2: 3, 5: 2, 4: 4}


@pytest.mark.parametrize("scale", [1e-20, 1.0, 1e6])
def test_the_temperature_is_relative_and_impatience_grows(scale):
    player = Player(temperature=0.25, memory=False, alpha_missed=0, impatience=0.1)
    for hlo, reward in (2, 4), (3, 3):
        player.episode(hlo, 0, reward=scale * reward)
        player.episode(1, hlo)
    noise = gumbel(random_words(20_000, player.graph.draws))

    def subgoals():
        return np.asarray(jax.vmap(player.choose)(noise).subgoal)

    player.episode(1)
    assert_rate(subgoals() == 2, 1 / (1 + np.exp(-1)))
    player.episode(1, 1, 1)  # a third attempt from here was the first beyond the grace
    assert_rate(subgoals() == 1, 0.2)
    player.episode(2, 0, reward=scale)
    player.episode(1)
    assert not (subgoals() == 1).any()


@pytest.mark.parametrize(("place", "splits"), [(12, False), (30, True), (9, True)])
def test_only_misses_from_beyond_the_places_of_success_ask_for_a_split(place, splits):
    player = Player(alpha_missed=0)
    for success in 10, 14, 11:
        player.episode(1, 0, place=success)
    player.episode(1, 1, place=place)
    assert player.choose(place=place).context.pending.radius == 1
    player.episode(1, 1, place=place)
    assert player.choose(place=place).context.pending.radius == (FINE if splits else 1)
    assert player.choose(place=12).context.pending.radius == 1
    player.episode(1, 1, place=place, grown=1)  # the split was made, so the count starts anew
    assert player.choose(place=place).context.pending.radius == 1


@pytest.mark.parametrize(("goals", "returns", "radius"), [(4, 6, COARSE), (3, 6, 1), (4, 5, 1)])
def test_going_in_circles_asks_for_a_split_once_the_goal_is_well_known(goals, returns, radius):
    player = Player()
    for _ in range(goals):
        player.episode(3, 0)
    player.episode(1, *[2, 1] * returns)
    assert player.choose().context.pending.radius == radius
    player.episode(1, 1, grown=int(radius < 1))
    assert (player.choose().context.pending.radius == 1) == (returns == 6)


def test_a_third_level_commands_clusters():
    player = Player(levels=3, district=2, memory=False)
    for _ in range(4):
        subgoals = player.episode(1, 2, 3, 4, 0)
    assert player.known.clusters[0].of[:5].tolist() == [0, 1, 1, 3, 3]
    assert subgoals == [2, 3, 4, 0]
    # The second level is paid for reaching the next district, and never sees the reward of 8.
    assert [player.values(x) for x in (1, 2, 3, 4)] == [{2: 0.25}, {3: 0.5}, {4: 0.25}, {0: 0.5}]
    step = 0.5 ** (1 / 3)
    assert player.values(3, level=1) == {0: 8 * step}
    assert player.values(1, level=1) == {3: 8 * step**3}
