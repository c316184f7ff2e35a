"""The tuned preset, whole, against exact optima."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
import pytest

import hassle_jax
from envs_jax._xla.arrays import read
from envs_jax.interface import Observation, Outcome, Spec
from envs_jax.noise import Sampler
from envs_jax.office import parse_map
from hassle_jax.analysis.statistics import over_optimum
from hassle_jax.hassle_tuned.settings import TUNED
from hassle_jax.run.loop import Loop
from hassle_jax.trained.behaviour import Behaviour
from helpers import compiled

OPTIONS = {"first_seed": 500, "seeds": 6, "steps": 600_000, "progress": False}
COSTS = {"settings": {"env.step_reward": -1, "env.goal_reward": 0}}


def test_the_office_is_learned_by_300k_steps_with_an_hlo_for_each_room():
    run = hassle_jax.train(**OPTIONS | {"seeds": 20, "steps": 300_000})
    assert np.median(over_optimum(run)) < 1.1
    behaviour = Behaviour(run)
    for hlos in behaviour.hlos:
        assert len(set(zip(hlos, behaviour.rooms, strict=True))) == len(set(hlos))


@pytest.mark.parametrize(
    "changes",
    [
        {"map": "generated-32"},
        {"map": "generated-33", "settings": {"agent.graph.levels": 3}},
        {"settings": {"agent.hlo_noise_mode": "every_step"}},
        {"env": "office-aliased", "steps": 1_500_000},
        {"env": "office-aliased", "steps": 1_500_000, "agent": "hassle-lstm"} | COSTS,
    ],
    ids=["a T", "three levels", "every step", "aliased", "aliased, LSTM, costs"],
)
def test_other_worlds(changes):
    # The table cannot tell the aliased HLOs apart; docs/tuned.md reports it at 1.27.
    limit = 1.35 if "env" in changes and "agent" not in changes else 1.25
    assert np.median(over_optimum(hassle_jax.train(**OPTIONS | changes))) < limit


def test_a_corridor_that_open_doorways_cut_into_pieces_is_split():
    rooms, hall = ".....#.......#.........#...........", "." * 35
    rows = [
        rooms,
        rooms[:-3] + "G..",
        *[rooms] * 5,
        "##.######.########.###########.####",
        *[hall] * 3,
    ]
    run = hassle_jax.train(map=parse_map("\n".join(rows)), **OPTIONS)
    assert np.median(over_optimum(run)) < 1.5


def test_a_continuing_task_is_learned_whatever_the_scale_and_offset_of_its_rewards():
    plain, costs = (
        hassle_jax.train(settings={"env.continuing": True} | rewards, **OPTIONS)
        for rewards in ({}, {"env.step_reward": -64, "env.goal_reward": 0})
    )
    assert np.median(over_optimum(plain)) < 1.1
    assert not plain.curves.episodes.any()
    np.testing.assert_array_equal(plain.curves.reward, 4 * plain.curves.goals)
    np.testing.assert_array_equal(costs.curves.reward, -64 * (6000 - plain.curves.goals))


class Lanes(NamedTuple):
    """Two lanes of 60 cells. Action 0 goes on and action 1 changes lanes. The end pays 4."""

    rewards: np.ndarray  # f32[2, 60], for going on into a cell

    spec = Spec(2, {}, place_size=2, tilings=1, places=120)
    reset_noise = step_noise = Sampler(0, lambda words: None)

    def reset(self, noise):
        return self._at(jnp.zeros(2, jnp.int32))

    def step(self, state, action, noise):
        lane, x = state[0] ^ action, state[1] + 1 - action
        reward = jnp.where(x == 60, 4, (1 - action) * read(self.rewards, lane, x % 60))
        state, seen = self._at(jnp.stack([lane, x % 60]))
        return state, Outcome(seen, reward, jnp.bool(False), jnp.bool(False), goal=x == 60)

    def _at(self, state):
        return state, Observation(None, jnp.float32(state), 0, (60 * state[0] + state[1])[None])


def test_penalties_are_avoided_and_bonuses_taken_on_the_way():
    rewards = np.zeros((2, 60), np.float32)
    rewards[0, 10], rewards[1, 25], rewards[1, 45] = -2, -2, 3
    loop = Loop(Lanes(rewards), TUNED.build(Lanes.spec))
    curves = compiled(loop, seeds=6, steps=120_000, every=20_000).curves()
    # The best lap earns 7 in 64 steps. A straight one earns 2 or 5.
    assert np.median(curves.reward[:, -1] / curves.goals[:, -1]) > 6.8
    assert np.median(curves.steps_per_goal[:, -1]) < 72
