import jax
import numpy as np
import pytest

import hassle_jax
from hassle_jax.run import nested
from hassle_jax.run.loop import Loop
from hassle_jax.run.runner import Runner
from helpers import assert_same_curves


def test_a_seed_is_the_same_alone_and_in_any_batch(train):
    long = {"steps": 600_000, "every": 50_000}
    batch = train(seeds=7, **long)
    assert len(set(batch.curves.goals.sum(axis=1))) == 7
    for first, seeds, cores in (4, 1, None), (2, 3, 1), (1, 6, 5):
        part, rows = (
            train(first_seed=first, seeds=seeds, cores=cores, **long),
            slice(first, first + seeds),
        )
        assert_same_curves(part.curves, batch.curves, rows)
        for name, table in part.state.items():
            np.testing.assert_array_equal(table, batch.state[name][rows])


def test_lockstep_agrees_with_nested_in_any_batch(train):
    reference = train(seeds=5, steps=5000).curves
    assert reference.goals.sum() > 20
    assert_same_curves(train(seeds=5, steps=5000, schedule="lockstep").curves, reference)
    alone = train(seeds=1, first_seed=3, steps=5000, schedule="lockstep")
    assert_same_curves(alone.curves, reference, slice(3, 4))


def test_both_schedules_turn_a_page_alike(train):
    # Without learning, rounding has no way to build up.
    frozen = {"agent.low.alpha": 0, "agent.high.alpha": 0, "agent.subpolicy_timeout": 1}
    a, b = (
        train(frozen, seeds=1, steps=70_000, every=7000, schedule=s) for s in ("nested", "lockstep")
    )
    assert_same_curves(a.curves, b.curves)


def test_the_reporting_interval_does_not_change_learning(train):
    fine, coarse = train(steps=140_000, every=70), train(steps=140_000, every=99_960)
    assert coarse.curves.step.tolist() == [99_960, 140_000]
    np.testing.assert_array_equal(
        np.add.reduceat(fine.curves.goals, [0, 1428], axis=1), coarse.curves.goals
    )
    for name, table in fine.state.items():
        np.testing.assert_array_equal(table, coarse.state[name])


@pytest.mark.parametrize("schedule", ["nested", "lockstep"])
def test_a_diverged_seed_is_reported_and_harms_no_other(train, schedule, monkeypatch):
    healthy = train(seeds=3, schedule=schedule)
    loop = healthy.config.build()

    class Poisoned(Loop):
        def init(self, seed):
            state = super().init(seed)
            bank = jax.tree.map(
                lambda x: jax.numpy.where(seed == 1, np.nan, x), state.memory.subpolicies
            )
            return state._replace(memory=state.memory._replace(subpolicies=bank))

    monkeypatch.setattr(type(healthy.config), "build", lambda *_: Poisoned(*loop))
    run = train(seeds=3, schedule=schedule)
    summary = hassle_jax.summarize(run)
    assert summary.diverged_seeds == [1]
    assert 1 in summary.failed_seeds
    np.testing.assert_array_equal(run.curves.goals[::2], healthy.curves.goals[::2])


def test_too_large_a_step_size_diverges(train):
    summary = hassle_jax.summarize(train({"agent.low.alpha": 50}, first_seed=10))
    assert summary.diverged_seeds == summary.failed_seeds == [10, 11, 12]
    assert "diverged               3 (seeds 10, 11, 12)" in str(summary)


def test_numbers_are_traced_so_the_loop_is_traced_once(train, monkeypatch):
    train()
    monkeypatch.setattr(nested, "run_chunk", None)  # tracing again would fail
    changes = {
        "agent.low.alpha": 0.01,
        "agent.subpolicy_timeout": 5,
        "env.slip": 0,
        "env.goal_range": 2,
    }
    assert train(changes, preset="paper", seeds=2, steps=777).curves.step[-1] == 777


def test_the_nested_loop_compiles_to_one_function(train):
    loop = train().config.build()
    text = Runner(loop, range(1), "nested").compile().result().advance.as_text()
    entry = text[text.index("\nENTRY") :]
    assert "xla_cpu_small_call" in entry
    assert " while(" not in entry


def test_64_bit_mode_changes_nothing(train):
    expected = train().curves
    with jax.enable_x64():
        assert_same_curves(train().curves, expected)


@pytest.mark.parametrize(("hlos", "subpolicies"), [(2, 1), (256, 64)])
def test_the_smallest_and_largest_agents_run(train, hlos, subpolicies):
    run = train({"agent.hlos": hlos, "agent.subpolicies": subpolicies}, seeds=1)
    assert run.state["memory.capabilities"].shape == (1, hlos, hlos, subpolicies)
    assert run.curves.goals.sum() > 0
