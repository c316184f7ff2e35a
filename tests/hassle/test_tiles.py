"""Tile-coded subpolicies against cases worked by hand."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from envs_jax._config.errors import InputError
from envs_jax.interface import Observation, Outcome, Spec
from hassle_jax.hassle_tuned.tiles import BLOCK, Step, Tiled, TileSettings
from hassle_jax.learning.advantage import Level
from hassle_jax.learning.attempt import Attempt

SPEC = Spec(2, {}, 1, tilings=2, places=10)


class Player:
    """Feeds steps to the tables. Place x has the tiles (x, x), unless it is a pair itself."""

    def __init__(self, alpha=1.0, gamma=1.0, kappa=1.0, **settings):
        level = Level(alpha=alpha, gamma=gamma, kappa=kappa, temperature=1)
        settings = {"bits": 16, "miss_cost": 10, "share": 1, "lookahead": 0} | settings
        self.low = Tiled.build(level, TileSettings(**settings), SPEC)
        _, self.active = self.low.init(None)
        self.learn = jax.jit(lambda low, *x: low.store(low.learn(*x)[0]))

    def attempt(self, start, subgoal, places, seen, action=0, penalty=0.0, searching=False):
        self.active = self.low.observe(self.active, seeing(places[0]))
        for i, place in enumerate(places[1:], 2):
            last = i == len(places)
            step = Step(
                jnp.int32(action),
                Outcome(seeing(place), *[None] * 4),
                penalty,
                jnp.bool(searching),
                last,
            )
            now = command(start, subgoal)._replace(seen=jnp.int32(seen if last else start))
            self.active = self.learn(self.low, self.active, now, step)

    def wait(self, steps=2 * BLOCK):
        self.attempt(9, 9, [99] * (steps + 1), seen=9, searching=True)

    def values(self, start, subgoal, place):
        active = self.low.observe(self.active, seeing(place))
        return pytest.approx(self.low.values(active, command(start, subgoal)).tolist(), abs=1e-5)


def command(start, subgoal):
    return Attempt.begin(*jnp.int32([start, subgoal, 0]))


def seeing(place):
    return Observation(None, None, 0, jnp.broadcast_to(jnp.int32(place), 2))


@pytest.mark.parametrize(
    ("seen", "penalty", "step"),
    [(1, 0, -0.4), (2, 0, -0.4), (3, 0, -4.0), (1, 0.5, -2.4)],  # 0.2 * (-cost + 0.9 * next) / 0.5
    ids=["under way", "reached", "missed", "harmed"],
)
def test_equation_5(seen, penalty, step):
    player = Player(alpha=0.2, gamma=0.9, kappa=0.5, share=0.25, hindsight=False)
    player.attempt(1, 2, [(5, 6), (7, 8)], seen, action=1, penalty=float(penalty))
    assert player.values(1, 2, (5, 6)) == [step / 4, step]
    assert player.values(1, 2, (5, 0)) == [step / 8, step / 2]
    for other in (1, 2, (6, 5)), (1, 3, (5, 6)), (3, 2, (5, 6)):
        assert player.values(*other) == [0, 0]


def test_a_time_out_bootstraps():
    player = Player(hindsight=False)
    player.attempt(1, 2, [6, 7], seen=3)
    player.attempt(1, 2, [5, 6], seen=1)
    assert player.values(1, 2, 5) == [-12, -12]


@pytest.mark.parametrize("searching", [False, True])
def test_one_replay_teaches_the_whole_way_to_what_was_reached(searching):
    player = Player()
    player.attempt(1, 2, [4, 5, 6, 7], seen=3, searching=searching)
    assert player.values(1, 3, 6) == [0, 0]
    player.wait()
    assert [player.values(1, 3, x) for x in (4, 5, 6)] == [[-3, -3], [-2, -2], [-1, -1]]
    assert player.values(1, 2, 6) == [0 if searching else -11] * 2


def test_nothing_is_replayed_without_a_known_end():
    player = Player()
    player.attempt(1, 2, [3, 4], seen=1, searching=True)  # timed out
    player.wait(BLOCK - 2)
    player.attempt(1, 2, [5, 6, 7], seen=3, searching=True)  # its first step ends a block
    player.wait()
    assert np.count_nonzero(player.active.weights) == 4
    assert player.values(1, 3, 6) == [-1, -1]


@pytest.mark.parametrize("before", [0, BLOCK - 2], ids=["within a block", "across two"])
@pytest.mark.parametrize(("reached", "value"), [(2, -1 - 0.5 * 11), (0, -1)])
def test_lookahead_charges_for_the_next_attempt_but_not_beyond_the_goal(before, reached, value):
    player = Player(lookahead=0.5)
    player.attempt(2, 3, [6, 7], seen=4)  # from 6, subgoal 3 now costs 11
    player.wait(before)
    player.attempt(1, reached, [5, 6], seen=reached)
    player.attempt(2, 3, [6, 8], seen=2)
    player.wait()
    assert player.values(1, reached, 5) == [value, value]


def test_the_table_is_fitted_to_the_world():
    def rows(**spec):
        level = Level(alpha=1, gamma=1, kappa=1, temperature=1)
        return 2 ** Tiled.build(level, TileSettings(), SPEC._replace(**spec)).settings.bits

    assert [rows(places=n) for n in (1, 2744, 25_000, 10**8)] == [2**13, 2**14, 2**17, 2**22]
    with pytest.raises(InputError, match="no tile code"):
        rows(tilings=0)
