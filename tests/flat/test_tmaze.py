import numpy as np
import pytest

from envs_jax.tmaze import EAST, NORTH, SOUTH, WEST, TMaze
from hassle_jax.flat.agent import Flat
from hassle_jax.flat.presets import T_MAZE
from hassle_jax.run.loop import Loop
from helpers import compiled


@pytest.mark.parametrize(("cue", "view", "last"), [(0, [0, 1, 1], 4), (1, [1, 1, 0], -0.1)])
def test_the_rules(cue, view, last):
    env, seen = TMaze(2), []
    state, observation = env.reset(np.int32(cue))
    assert observation.features.tolist() == view
    for action in WEST, EAST, SOUTH, EAST, EAST, NORTH:
        state, outcome = env.step(state, action, None)
        seen.append((outcome.observation.features.tolist(), outcome.reward, outcome.terminated))
    views, rewards, ends = zip(*seen, strict=True)
    assert list(views[:4]) == [view, [1, 0, 1], [1, 0, 1], [0, 1, 0]]
    np.testing.assert_allclose(rewards, [-0.1, 0, -0.1, 0, -0.1, last])
    assert ends == (False,) * 5 + (True,)


@pytest.mark.parametrize(
    ("length", "steps", "solved"),
    [(10, 1_200_000, 3), pytest.param(50, 6_000_000, 3, marks=pytest.mark.slow)],
)
def test_rl_lstm_remembers_the_cue(length, steps, solved):
    """Guessing earns 1.95. Which runs solve the long maze in time depends on rounding."""
    env = TMaze(length)
    loop = Loop(env, Flat.build(T_MAZE, env.spec))
    curves = compiled(loop, seeds=4, steps=steps, every=steps // 6).curves()
    assert (curves.mean_return[:, -1] > 3.8).sum() >= solved
