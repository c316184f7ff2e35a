"""HASSLE learns the office as well as the C program in benchmarks/ does."""

import pytest

import hassle_jax
from hassle_jax.registry.configs import list_settings


@pytest.mark.parametrize(
    ("preset", "steps", "limit", "yardstick"),
    [("paper", 1_500_000, 120, 95.1), ("fitted", 600_000, 105, 97.5)],  # the C median of 200 seeds
)
@pytest.mark.slow
def test_median_over_40_seeds(preset, steps, limit, yardstick):
    run = hassle_jax.train(preset=preset, seeds=40, steps=steps, every=steps // 6, progress=False)
    summary = hassle_jax.summarize(run)
    assert summary.median <= limit
    assert summary.median == pytest.approx(yardstick, rel=0.05)
    assert summary.diverged_seeds == []


def test_the_paper_preset_holds_every_stated_parameter():
    stated = {
        "agent.high.alpha": 0.02,
        "agent.high.gamma": 0.95,
        "agent.high.kappa": 0.2,
        "agent.capability.alpha_reached": 0.002,
        "agent.capability.alpha_missed": 0.00004,
        "agent.capability.gamma": 0.99,
        "agent.low.alpha": 0.002,
        "agent.low.gamma": 0.95,
        "agent.low.kappa": 0.2,
        "agent.hlos": 10,
        "agent.subpolicies": 8,
        "agent.subpolicy_timeout": 100,
        "agent.delta": 32,
        "agent.hlo_noise": 0.05,
        "env.slip": 0.01,
        "env.sonar_noise": 0.05,
        "env.bit_noise": 0.01,
        "env.goal_range": 8,
        "env.goal_reward": 4,
        "env.timeout": 20_000,
    }
    assert stated.items() <= {s.path: s.value for s in list_settings("hassle", "paper", {})}.items()


@pytest.mark.parametrize(
    ("preset", "steps", "limit"),
    [pytest.param("paper", 9_000_000, 200, marks=pytest.mark.slow), ("fitted", 3_000_000, 150)],
)
@pytest.mark.slow
def test_the_lstm_learns_the_aliased_office(preset, steps, limit):
    options = {"env": "office-aliased", "preset": preset, "steps": steps, "every": steps // 6}
    run = hassle_jax.train("hassle-lstm", schedule="nested", progress=False, **options)
    assert hassle_jax.summarize(run).median <= limit
