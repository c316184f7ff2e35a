import re
from dataclasses import replace
from types import SimpleNamespace

import jax
import numpy as np
import pytest

import hassle_jax
from envs_jax.office import parse_map
from hassle_jax.common.trials import Trials
from hassle_jax.registry.configs import loop_of
from hassle_jax.run import nested, programs
from hassle_jax.run.loop import Loop
from hassle_jax.run.placement import Placement
from hassle_jax.run.programs import trial_bytes
from helpers import assert_same_curves, assert_same_run, compiled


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
    # An accelerator rounds differently; test_accelerator.py compares that.
    options = {"steps": 5000, "schedule": "lockstep", "device": "cpu"}
    assert_same_curves(train(seeds=5, **options).curves, reference)
    alone = train(seeds=1, first_seed=3, **options)
    assert_same_curves(alone.curves, reference, slice(3, 4))


@pytest.mark.once
@pytest.mark.slow
def test_both_schedules_turn_a_page_alike(train):
    # Without learning, rounding has no way to build up.
    frozen = {"agent.low.alpha": 0, "agent.high.alpha": 0, "agent.subpolicy_timeout": 1}
    a, b = (
        train(frozen, preset="paper", seeds=1, steps=70_000, every=7000, schedule=s)
        for s in ("nested", "lockstep")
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
    init = Loop.init

    def poisoned(loop, seed):
        def spoil(x):
            chosen = x.shape[1:] == (3,) and x.dtype == "f4"
            return jax.numpy.where(seed == 1, np.nan, x) if chosen else x

        return jax.tree.map(spoil, init(loop, seed))

    monkeypatch.setattr(Loop, "init", poisoned)
    monkeypatch.setattr(nested, "init", lambda loop, seed: loop.init(seed))  # so it is traced anew
    monkeypatch.setattr(programs, "_sharded", programs._sharded.__wrapped__)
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
    assert train(changes, seeds=2, steps=777).curves.step[-1] == 777


def test_the_nested_loop_compiles_to_one_function(train):
    loop = loop_of(train().config)
    text = compiled(loop, seeds=1, steps=1).groups[0].program.advance.as_text()
    entry = text[text.index("\nENTRY") :]
    assert "xla_cpu_small_call" in entry
    assert " while(" not in entry


def test_64_bit_mode_changes_nothing(train):
    expected = train().curves
    with jax.enable_x64():
        assert_same_curves(train().curves, expected)


@pytest.mark.parametrize(("hlos", "subpolicies"), [(2, 1), (256, 64)])
@pytest.mark.parametrize("preset", ["fitted", "tuned"])
def test_the_smallest_and_largest_agents_run(train, preset, hlos, subpolicies):
    run = train({"agent.hlos": hlos, "agent.subpolicies": subpolicies}, preset=preset, seeds=1)
    assert run.state["memory.capabilities"].shape == (1, hlos, hlos, subpolicies)
    assert run.curves.goals.sum() > 0


def test_a_seed_is_the_same_in_any_wave_of_one_size(train):
    options = {"steps": 5000, "schedule": "lockstep", "wave": 2}
    assert_same_curves(
        train(seeds=2, first_seed=3, **options).curves,
        train(seeds=5, **options).curves,
        slice(3, 5),
    )


@pytest.mark.once
def test_a_wave_fits_the_memory_that_is_set_aside_for_it(train):
    (group,) = compiled(loop_of(train().config), "lockstep", seeds=1000, steps=1, wave=300).groups
    program = group.program
    assert program.width == 250
    free = {"bytes_limit": 2 * 10**7, "bytes_in_use": 10**7}
    gpu = SimpleNamespace(platform="gpu", memory_stats=lambda: free)
    program.placement = Placement("lockstep", (gpu, gpu), 1, None)
    assert 0.8e7 < program._width(10**5) / 2 * trial_bytes(program.state_bytes) <= 1e7
    use = program.advance.memory_analysis()
    peak = use.argument_size_in_bytes + use.output_size_in_bytes + use.temp_size_in_bytes
    assert peak < 250 * trial_bytes(program.state_bytes)


@pytest.mark.parametrize("schedule", ["nested", "lockstep"])
def test_evaluation_leaves_learning_alone(train, schedule):
    plain = train(schedule=schedule)
    tested = train(schedule=schedule, eval_every=700, eval_steps=100)
    assert tested.evaluation.step.tolist() == [700, 1400, 2100, 2800]
    assert_same_run(replace(tested, evaluation=None), plain)


def test_a_greedy_agent_walks_the_shortest_path(train):
    """In a corridor of two cells, the eight starts take 1, 2, 2, 3 and 2, 3, 3, 4 steps."""
    quiet = {"env.slip": 0, "env.bit_noise": 0, "env.sonar_noise": 0, "env.goal_reward": 1}
    hot = {"agent.low.temperature": 5, "agent.low.heat": 1, "agent.low.gamma": 0.7}
    hot |= {"agent.low.alpha": 0.01, "agent.low.kappa": 1}
    hot |= {f"agent.gains.{name}": 1 for name in ("distance", "door", "goal", "heading")}
    run = hassle_jax.train(
        "mlp", map=parse_map("..G"), settings=quiet | hot, seeds=2, steps=200_000,
        eval_every=200_000, progress=False,
    )  # fmt: skip
    assert run.facts.optimal_steps == pytest.approx(2.5)
    assert run.evaluation.steps_per_goal == pytest.approx(np.full((2, 1), 2.5), abs=0.05)
    assert hassle_jax.summarize(run).median > 10


@pytest.mark.parametrize("agent", ["hassle", "hassle-lstm", "linear-hlo"])
def test_a_frozen_agent_learns_nothing(train, agent):
    run = train(agent=agent, seeds=1)
    runner = compiled(
        loop_of(run.config).frozen(greedy=agent != "hassle"), seeds=1, steps=9000, every=500
    )
    runner.absorb(Trials.of(run, 0))
    runner.curves()
    learned = [x for x in run.state if re.search(r"memory|\.weights$|codebook", x)]
    for name in (x for x in learned if not re.search("trace|visits|evidence|changes", x)):
        np.testing.assert_array_equal(runner.trials(0).state[name], run.state[name], err_msg=name)
