import subprocess
import sys

import numpy as np
import pytest

from envs_jax._config.errors import InputError
from envs_jax.office import parse_map
from helpers import TWO_ROOMS, assert_rate

gymnasium = pytest.importorskip("gymnasium")
NAME = "envs_jax.gymnasium:HassleOffice-v0"
EXACT = {"map": parse_map("G.....\n......"), "slip": 0, "sonar_noise": 0, "bit_noise": 0}


@pytest.mark.parametrize("options", [{}, {"map": parse_map(TWO_ROOMS), "senses": "position"}])
def test_it_passes_check_env(options):
    from gymnasium.utils.env_checker import check_env

    env = gymnasium.make(NAME, render_mode="rgb_array", **options)
    check_env(env.unwrapped)
    env.reset(seed=0)
    assert env.render().shape[2] == 3


def test_it_walks_as_the_text_shows():
    env = gymnasium.make(NAME, render_mode="ansi", timeout=30, **EXACT)
    rng, ends, over = np.random.default_rng(0), set(), True
    env.reset(seed=0)
    for action in rng.integers(3, size=600):
        if over:
            env.reset()
            steps, cells = 0, np.array([list(row) for row in env.render().split()])
            ((y, x),) = np.argwhere(np.isin(cells, list("^>v<")))
            heading = "^>v<".index(cells[y, x])
        if action == 0:
            y, x = np.clip([y + [-1, 0, 1, 0][heading], x + [0, 1, 0, -1][heading]], 0, [1, 5])
        heading, steps = (heading + [0, 3, 1][action]) % 4, steps + 1
        observation, reward, terminated, truncated, info = env.step(action)
        assert info["senses"].place.tolist() == [y + 1, 6 - x, 2 - y, x + 1]
        assert (observation[12 + heading], env.render().split()[y][x]) == (1, "^>v<"[heading])
        at_goal = y == x == 0
        assert (reward, terminated, truncated) == (
            4 * at_goal,
            at_goal,
            steps == 30 and not at_goal,
        )
        over = terminated or truncated
        ends.add((terminated, truncated))
    assert len(ends) == 3


def test_each_step_has_noise_of_its_own():
    env = gymnasium.make(NAME, **EXACT | {"slip": 0.3})
    env.reset(seed=0)
    headings = [env.step(2)[0][12:].argmax() for _ in range(4000)]
    slipped = np.diff(headings) % 4 != 1
    assert_rate(slipped, 0.3)
    assert_rate(slipped[:-1:2] & slipped[1::2], 0.09)


def test_the_image_shows_the_heading():
    env = gymnasium.make(NAME, render_mode="rgb_array", **EXACT)
    observation, _ = env.reset(seed=1)
    ys, xs = np.nonzero((env.render() == (0, 114, 178)).all(axis=-1))
    base = np.array([ys.mean(), xs.mean()]) % 32 - 15.5  # a triangle is heavier behind
    assert (
        np.argmax(-base @ np.array([(-1, 0), (0, 1), (1, 0), (0, -1)]).T)
        == observation[12:].argmax()
    )


FORKING = f"""
import gymnasium, jax, numpy as np
jax.numpy.ones(3).sum().block_until_ready()
walks = []
for mode, options in ("sync", {{}}), ("async", {{"context": "fork"}}):
    envs = gymnasium.make_vec("{NAME}", 2, mode, options, timeout=6)
    walks.append([envs.reset(seed=0)[0], *(envs.step([t % 3, 0])[0] for t in range(15))])
    envs.close()
np.testing.assert_array_equal(*walks)
"""


@pytest.mark.once
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks by default")
def test_workers_that_are_forked_after_jax_has_started_walk_alike():
    done = subprocess.run([sys.executable, "-c", FORKING], capture_output=True, timeout=300)
    assert done.returncode == 0, done.stderr.decode()


def test_bad_input():
    with pytest.raises(InputError, match=r"Did you mean 'env\.slip'"):
        gymnasium.make(NAME, slips=0.1)
    env = gymnasium.make(NAME, **EXACT).unwrapped
    env.reset()
    with pytest.raises(gymnasium.error.InvalidAction):
        env.step(3)
