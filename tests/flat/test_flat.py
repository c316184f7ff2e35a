"""The flat learners against a slow loop with automatic gradients, on the same noise."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import hassle_jax
from envs_jax.office import parse_map
from hassle_jax.registry.configs import list_settings, loop_of
from hassle_jax.run.states import from_arrays
from helpers import LABELLED, Noise, assert_same_curves
from slow import SlowOffice

STEPS, SEED = 2500, 3
SETTINGS = {
    "env.timeout": 100,
    "agent.low.alpha": 0.002,
    "agent.low.heat": 1,
    "agent.low.temperature": 2,
}


def linear(w, x):
    return (w["weights"] * x).sum(1) + jax.lax.stop_gradient(w["bias"])


def mlp(w, x):
    hidden = jnp.tanh((w["weights"] * jnp.append(x, 1)).sum(1))
    return (w["top"] * hidden).sum(1) + w["bias"]


def parameters(net, inputs):
    if hasattr(net, "top"):
        return {
            "weights": net.weights[:, : inputs + 1],
            "top": net.top.weights,
            "bias": net.top.biases[0],
        }
    return {"weights": net.weights, "bias": net.biases[0]}


def slow_run(s, network, w, noise):
    world = SlowOffice(LABELLED)
    gains = np.repeat([s[f"agent.gains.{k}"] for k in ("distance", "door", "goal", "heading")], 4)

    def inputs(place, heading, sensors, hlo):
        code = s["agent.hlo_gain"] * np.eye(10)[hlo] if "agent.hlo_gain" in s else []
        x, _ = world.sense(place, heading, *sensors)
        if s["agent.distance_code"] == "linear":
            x[:4] = 1 / x[:4] / 500
        return np.float32([*gains * x, *code])

    @jax.jit
    def learn(w, x, action, reward, next_x, terminal):
        now, gamma, kappa = network(w, x), s["agent.low.gamma"], s["agent.low.kappa"]
        after = jnp.where(terminal, 0, network(w, next_x).max())
        error = now.max() + (reward + gamma * after - now.max()) / kappa - now[action]
        slope = jax.grad(lambda w: network(w, x)[action])(w)
        return jax.tree.map(lambda a, b: a + s["agent.low.alpha"] * error * b, w, slope)

    over, goals, values = True, 0, jax.jit(network)
    for t in range(STEPS):
        if over:
            start, sensors = noise.reset(t)
            place, heading, began = world.floor[start // 4], start % 4, t
            hlo = world.labels[place]
            x = inputs(place, heading, sensors, hlo)
        (slip, sensors, _), (gumbel, confusion) = noise.step(t)
        action = int(np.argmax(np.asarray(values(w, x)) / s["agent.low.temperature"] + gumbel))
        place, heading = world.move(place, heading, action, slip)
        before, hlo = hlo, world.labels.get(place, 0)
        confused = hlo not in (0, before) and confusion is not None and confusion < 2**16
        next_x = inputs(place, heading, sensors, 1 + confusion * 4 // 2**16 if confused else hlo)
        w, x = learn(w, x, action, 4.0 * (hlo == 0), next_x, hlo == 0), next_x
        over, goals = hlo == 0 or t + 1 - began == s["env.timeout"], goals + (hlo == 0)
    return w, goals


@pytest.mark.parametrize(
    ("agent", "code"),
    [("linear", "linear"), ("linear-hlo", "inverse"), ("mlp", "inverse"), ("mlp-hlo", "linear")],
)
def test_weights_and_goals_match(agent, code):
    inputs = 26 if agent.endswith("hlo") else 16
    changes = SETTINGS | {f"agent.gains.{k}": 0.7 for k in ("distance", "door", "goal", "heading")}
    changes |= {"agent.initial_spread": 0.3, "agent.initial_value": 0.5}
    changes |= {"agent.distance_code": code}
    changes |= {"agent.gains.distance": 70} if code == "linear" else {}
    changes |= {"agent.hlo_noise": 0.3, "agent.hlo_gain": 1.2} if inputs == 26 else {}
    options = {
        "map": parse_map(LABELLED),
        "preset": "paper",
        "settings": changes,
        "progress": False,
    }
    run = hassle_jax.train(agent, seeds=1, first_seed=SEED, steps=STEPS, **options)
    loop = loop_of(run.config)
    first = parameters(loop.init(np.uint32(SEED)).current.carry.net, inputs)
    network = mlp if agent.startswith("mlp") else linear
    expected, goals = slow_run(run.config.settings, network, first, Noise(loop, SEED, STEPS))

    final = jax.tree.map(lambda x: x[0], from_arrays(loop, run.state).current.carry.net)
    assert run.curves.goals.sum() == goals > 0
    assert np.abs(expected["weights"] - first["weights"]).max() > 0.003
    for name, ours in parameters(final, inputs).items():
        np.testing.assert_allclose(ours, expected[name], atol=3e-5)


@pytest.mark.parametrize("agent", ["mlp-hlo", "hassle-lstm"])
@pytest.mark.slow
def test_both_schedules_agree(train, agent):
    a, b = (train(agent=agent, steps=1000, schedule=s).curves for s in ("nested", "lockstep"))
    assert a.goals.sum() > 0
    assert_same_curves(a, b)


@pytest.mark.parametrize(
    ("agent", "stated"),
    [
        ("linear", {"low.alpha": 0.0001, "low.gamma": 0.99, "low.kappa": 0.2}),
        ("linear-hlo", {"low.alpha": 0.0001, "low.gamma": 0.99, "low.kappa": 0.2, "hlos": 10}),
        ("mlp", {"low.alpha": 0.002, "low.gamma": 0.99, "low.kappa": 0.2, "hidden": 15}),
        ("mlp-hlo", {"low.alpha": 0.002, "low.gamma": 0.99, "low.kappa": 0.2, "hidden": 15}),
        (
            "hassle-lstm",
            {
                "high.alpha": 0.01,
                "high.gamma": 0.95,
                "high.kappa": 0.2,
                "lstm.hidden": 27,
                "lstm.cells": 3,
                "low.alpha": 0.002,
            },
        ),
    ],
)
def test_the_paper_presets_hold_the_stated_parameters(agent, stated):
    settings = {s.path.removeprefix("agent."): s.value for s in list_settings(agent, "paper", {})}
    assert stated.items() <= settings.items()
