"""Every agent learns on a GPU or TPU as it does on the CPU. Skipped where there is none."""

import jax
import numpy as np
import pytest

import hassle_jax
from envs_jax._xla.arrays import largest_with
from helpers import assert_same_curves

pytestmark = pytest.mark.skipif(jax.default_backend() == "cpu", reason="needs a GPU or TPU")
DEVICE = jax.default_backend()
SEEDS = 256


@pytest.mark.parametrize("length", [2, 3, 4, 8, 16, 32, 100])
def test_a_tie_goes_to_the_first_entry(length):
    values = np.random.default_rng(0).integers(3, size=(1000, length)).astype(np.float32)
    _, index = jax.jit(largest_with)(values)
    np.testing.assert_array_equal(index, values.argmax(axis=1))


@pytest.mark.parametrize(
    ("agent", "preset", "steps", "settings"),
    [
        ("hassle", "paper", 20_000, {}),
        ("hassle", "tuned", 10_000, {}),
        ("hassle-lstm", "paper", 20_000, {}),
        ("hassle-lstm", "tuned", 10_000, {}),
        ("linear", "paper", 20_000, {}),
        ("mlp-hlo", "paper", 20_000, {}),
        ("q", "tuned", 10_000, {}),
        ("maxq", "tuned", 4000, {}),
        ("maxq", "tuned", 1000, {"agent.model.on": True}),
    ],
)
def test_an_agent_earns_as_much_as_on_the_cpu(map_file, agent, preset, steps, settings):
    """Rounding soon parts two runs of one seed, so the means must agree within their errors."""
    options = {"env": "taxi"} if agent in ("q", "maxq") else {"map": map_file}
    options |= {"preset": preset, "settings": settings, "seeds": SEEDS}
    options |= {"steps": steps, "every": steps // 2}
    ours, theirs = (
        hassle_jax.train(agent, device=x, progress=False, **options).curves.reward[:, -1]
        for x in (DEVICE, "cpu")
    )
    assert abs(ours.mean() - theirs.mean()) <= 4.5 * np.sqrt((ours.var() + theirs.var()) / SEEDS)


@pytest.mark.parametrize("preset", ["paper", "tuned"])
def test_a_curve_does_not_depend_on_the_size_of_the_wave(map_file, preset):
    options = {"map": map_file, "preset": preset, "steps": 10_000, "device": DEVICE}
    few, many = (hassle_jax.train(seeds=n, progress=False, **options).curves for n in (50, 5000))
    assert_same_curves(few, many, slice(50))
