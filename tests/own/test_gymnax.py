"""Both directions, against the real libraries."""

import jax
import numpy as np
import pytest

import hassle_jax
from envs_jax.office import parse_map
from hassle_jax.registry.catalog import choose_world
from helpers import TWO_ROOMS, office

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore:Explicitly requested")
gymnax = pytest.importorskip("gymnax")


def test_hassle_learns_four_rooms(cli):
    cli("train hassle --env gymnax:FourRooms-misc --set env.fail_prob=0 --steps 60k --out r")
    assert hassle_jax.load("r").curves.goals[:, -10:].sum() > 10 * 6000 / 20
    assert "median steps per goal" in cli("evaluate r --steps 1000").stdout
    assert "no discrete actions" in cli("train hassle --env gymnax:Pendulum-v1").stderr
    assert "Did you mean 'CartPole-v1'?" in cli("train hassle --env gymnax:cartpole-v1").stderr


def test_a_wrapper_is_refused_rather_than_passed_over():
    from gymnax.wrappers import LogWrapper

    env, params = gymnax.make("CartPole-v1")
    with pytest.raises(hassle_jax.InputError, match="LogWrapper changes gymnax's `step`"):
        choose_world((LogWrapper(env), params))


@pytest.mark.parametrize(("limit", "ends"), [(5, (False, True)), (500, (True, False))])
def test_its_steps_are_gymnax_s_and_its_time_limit_is_a_truncation(limit, ends):
    theirs, params = gymnax.make("CartPole-v1")
    world = choose_world((theirs, params := params.replace(max_steps_in_episode=limit)))
    ours, words = world.build(world.groups), np.uint32([0, 7])
    (state, _), (_, own) = ours.reset(words), theirs.reset_env(jax.random.key(7), params)
    step = jax.jit(ours.step)
    for _ in range(limit):
        state, outcome = step(state, 1, words)
        observation, own, reward, *_ = theirs.step_env(jax.random.key(7), own, 1, params)
        np.testing.assert_allclose(outcome.observation.place, ours.sense(observation).place, 1e-5)
        assert outcome.reward == reward
        if outcome.terminated | outcome.truncated:
            break
    assert (outcome.terminated, outcome.truncated) == ends


def test_the_office_under_gymnax_is_the_office():
    from envs_jax.gymnax import OfficeEnv

    env, params = OfficeEnv.make(parse_map(TWO_ROOMS))
    params, key = params.replace(slip=0.5, max_steps_in_episode=3), jax.random.key(1)
    plain = office(slip=0.5)
    (seen, state), (own, _) = env.reset(key, params), plain.reset(plain.reset_noise.sample(key))
    assert env.observation_space(params).contains(seen)
    for key in jax.random.split(jax.random.key(2), 2):
        seen, state, *_ = env.step_env(key, state, 1, params)
        own, outcome = plain.step(own, 1, plain.step_noise.sample(key))
        np.testing.assert_array_equal(seen, outcome.observation.features)
    _, state, _, *ends, _ = env.step(key, state, 1, params)
    assert (state.time, any(ends)) == (0, True)


@pytest.mark.parametrize(("at_goal", "time"), [(True, 1), (False, 1), (False, 3), (True, 3)])
def test_only_the_goal_terminates(at_goal, time):
    from envs_jax.gymnax import GOAL_CELL, LIMIT_IS_DONE, EnvState, OfficeEnv

    env, params = OfficeEnv.make(parse_map(TWO_ROOMS), timeout=3)
    state = EnvState(time=np.int32(time), cell=np.int32(GOAL_CELL + (not at_goal)), heading=0)
    assert env.is_terminated(state, params) == at_goal
    assert env.is_truncated(state, params) == (time == 3)
    assert env.is_terminal(state, params) == (at_goal or (time == 3 and LIMIT_IS_DONE))
    assert jax.jit(env.discount)(state, params) == (not at_goal)


@pytest.mark.once
@pytest.mark.slow
def test_rejax_s_ppo_learns_the_office():
    from envs_jax.gymnax import OfficeEnv

    env, params = OfficeEnv.make(parse_map("....#...\n....D..G\n....#..."), timeout=100)
    ppo = pytest.importorskip("rejax").PPO.create(
        env=env, env_params=params, total_timesteps=60_000, eval_freq=30_000, num_envs=16
    )
    _, (lengths, returns) = jax.jit(ppo.train)(jax.random.PRNGKey(0))
    assert lengths[0].mean() > 50
    assert (lengths[-1].mean() < 15, returns[-1].mean()) == (True, pytest.approx(4, abs=0.1))
