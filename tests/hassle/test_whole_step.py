"""The compiled agent against the slow one, on the same noise."""

import numpy as np
import pytest

from envs_jax.office import parse_map
from hassle_jax.registry.configs import loop_of
from helpers import LABELLED, TWO_ROOMS, Noise
from slow import SlowHassle, SlowOffice

STEPS, EVERY, SEED = 2500, 500, 7
# Mishaps and time-outs are made common, so that a short run meets every branch.
ROUGH = {
    "env.slip": 0.1,
    "env.bit_noise": 0.1,
    "env.timeout": 150,
    "agent.delta": 2.5,
    "agent.hlo_noise": 0.2,
    "agent.subpolicy_timeout": 8,
    "agent.low.cooling_steps": 1500,
    "agent.high.heat": 2,
}
RAYS = {"env.view": "ray", "agent.distance_code": "inverse"}


def full_weights(sensor, start, subgoal, command_gain):
    command = np.concatenate([start, subgoal], axis=1).transpose(0, 2, 1) / command_gain
    return np.concatenate([sensor, command], axis=2).astype(float)


@pytest.mark.parametrize(
    ("schedule", "preset", "text", "changes"),
    [
        ("nested", "paper", TWO_ROOMS, {}),
        ("nested", "fitted", TWO_ROOMS, {}),
        ("lockstep", "fitted", TWO_ROOMS, {}),
        ("nested", "paper", TWO_ROOMS, {"agent.hlo_noise_mode": "every_step", "agent.hlos": 4}),
        ("nested", "paper", TWO_ROOMS, {"agent.hlo_noise_mode": "until_change"} | RAYS),
        ("nested", "paper", LABELLED, {"agent.delta": None}),
    ],
    ids=["paper", "fitted", "lockstep", "every step", "until change, rays", "labels"],
)
def test_every_table_and_curve_matches(train, schedule, preset, text, changes):
    run = train(
        ROUGH | changes,
        preset=preset,
        map=parse_map(text),
        schedule=schedule,
        seeds=1,
        first_seed=SEED,
        steps=STEPS,
        every=EVERY,
    )
    s, loop = run.config.settings, loop_of(run.config)
    first = full_weights(*loop.init(np.uint32(SEED)).params.subpolicies, s["agent.command_gain"])
    slow = SlowHassle(
        SlowOffice(text, view=s["env.view"]), s, first.copy(), Noise(loop, SEED, STEPS)
    )
    slow.train(STEPS)

    ends, lengths, goals = np.array(slow.episodes).T
    assert min(slow.events[k] for k in ("reached", "strayed", "timed out", "confused")) > 3
    assert 0 < goals.sum() < len(goals)
    assert np.abs(slow.weights - first).max() > 0.02

    state = {name: table[0] for name, table in run.state.items()}
    bank = (state[f"memory.subpolicies.{name}"] for name in ("sensor", "start", "subgoal"))
    close = {"rtol": 2e-4, "atol": 2e-5}
    np.testing.assert_allclose(full_weights(*bank, s["agent.command_gain"]), slow.weights, **close)
    np.testing.assert_allclose(state["memory.high"], slow.high, **close)
    np.testing.assert_allclose(state["memory.capabilities"], slow.c, **close)
    if text == TWO_ROOMS:
        models = state["live.work.percept.codebook.models"][: len(slow.models)]
        np.testing.assert_allclose(models, slow.models, **close)

    def per_interval(values):
        return np.bincount((ends - 1) // EVERY, values, STEPS // EVERY)

    curves, episodes = run.curves, per_interval(None)
    np.testing.assert_array_equal(curves.episodes[0], episodes)
    np.testing.assert_array_equal(curves.goals[0], per_interval(goals))
    np.testing.assert_allclose(curves.mean_length[0], per_interval(lengths) / episodes)
    np.testing.assert_allclose(curves.mean_return[0], per_interval(4 * goals) / episodes)
    np.testing.assert_allclose(curves.reward[0], per_interval(4 * goals))
