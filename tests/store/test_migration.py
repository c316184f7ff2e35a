"""Folders that released versions wrote, against what those versions gave."""

import json
import shlex
import shutil
import tomllib
from pathlib import Path

import jax
import numpy as np
import pytest

import hassle_jax
from hassle_jax.common.naming import to_arrays
from hassle_jax.training.session import Training
from helpers import TWO_ROOMS, assert_same_curves

FORMAT_1, FORMAT_2, FORMAT_3, FORMAT_4 = (
    Path(__file__).parent / f"format-{n}" for n in range(1, 5)
)


@pytest.fixture
def continued(train):
    """Trains into a folder with the settings that its refusal names."""

    def continued(settings=None, **options):
        with pytest.raises(hassle_jax.InputError, match="To continue that run") as refusal:
            train(settings, **options)
        words = shlex.split(str(refusal.value).splitlines()[-1])
        assert set(words[::2]) == {"--set"}
        return train((settings or {}) | dict(x.split("=") for x in words[1::2]), **options)

    return continued


def test_a_run_of_format_1_opens_whole():
    run = hassle_jax.load(FORMAT_1 / "run")
    assert run.config.label == "hassle tuned on rooms.txt, agent.delta=3.0"
    assert (run.config.map, run.config.settings["agent.delta"]) == (tuple(TWO_ROOMS.split()), 3)
    assert run.curves.goals.tolist() == [[1, 1, 2, 1], [0, 1, 0, 0]]
    np.testing.assert_equal(run.curves.mean_length[1], [np.nan, 689, np.nan, np.nan])
    assert run.state["memory.capabilities"].shape == (2, 10, 10, 8)


def test_a_sweep_of_format_1_opens_whole():
    runs = hassle_jax.load(FORMAT_1 / "sweep")
    assert [run.config.varied for run in runs] == [
        {"agent": "hassle", "agent.delta": 3},
        {"agent": "linear"},
    ]
    assert_same_curves(runs[0].curves, hassle_jax.load(FORMAT_1 / "run").curves)
    assert runs[1].evaluation.step.tolist() == [1000, 2000]
    assert runs[1].state["live.work.net.weights"].shape == (2, 3, 16)


def test_a_table_with_no_checksum_must_end_with_its_last_row(tmp_path):
    file = shutil.copytree(FORMAT_3 / "run", tmp_path / "run") / "curves.csv"
    file.write_bytes(file.read_bytes()[:-3])
    with pytest.raises(hassle_jax.InputError, match=r"curves\.csv is damaged.*cut short"):
        hassle_jax.load(file.parent)


def test_a_run_of_format_1_can_be_extended(continued, tmp_path):
    before = hassle_jax.load(shutil.copytree(FORMAT_1 / "run", tmp_path / "run"))
    after = continued(preset="fitted", seeds=2, out=before.folder)
    np.testing.assert_equal(after.curves.mean_length[:, :4], before.curves.mean_length)
    assert after.curves.step[-1] == 3000


def test_an_unfinished_run_of_format_1_is_not_taken_for_the_later_tuned(train, tmp_path):
    out = shutil.copytree(FORMAT_1 / "unfinished", tmp_path / "run")
    with pytest.raises(hassle_jax.InputError, match="preset is fitted, not tuned"):
        train(seeds=2, steps=2000, out=out)


@pytest.mark.parametrize(
    ("folder", "preset", "sizes", "goals"),
    [
        (FORMAT_1, "fitted", {}, [[1, 1, 2, 1], [0, 1, 0, 0]]),
        (FORMAT_2, "tuned", {"agent.hlos": 5, "agent.tiles.bits": 8}, [[2, 2, 1, 1], [1, 5, 1, 7]]),
        (FORMAT_3, "paper", {}, [[1, 1, 0, 1], [2, 0, 2, 2]]),
    ],
    ids=["1", "2", "3"],
)
def test_an_unfinished_run_resumes_to_what_its_version_gave(
    continued, tmp_path, capsys, folder, preset, sizes, goals
):
    stored = hassle_jax.load(folder / "run")
    assert stored.curves.goals.tolist() == goals
    out = shutil.copytree(folder / "unfinished", tmp_path / "run")
    run = continued(sizes, preset=preset, seeds=2, steps=2000, out=out, progress=True)
    assert "at 50%" in capsys.readouterr().err
    assert_same_curves(run.curves, stored.curves)
    assert run.config.identity.items() <= stored.config.identity.items()


def test_agents_of_format_3_keep_the_ray_and_play_as_they_did():
    runs = [hassle_jax.load(FORMAT_3 / "run"), *hassle_jax.load(FORMAT_3 / "sweep")]
    assert [run.config.agent for run in runs] == ["hassle", "hassle-lstm", "mlp-hlo"]
    for run, steps, goals in zip(runs, (1000, 2000, 2000), ([1, 2], [1, 4], [7, 2]), strict=True):
        assert run.config.settings["env.view"] == "ray"
        assert run.config.settings["agent.distance_code"] == "inverse"
        played = hassle_jax.evaluate(run, steps=steps, schedule="nested")
        np.testing.assert_allclose(steps / played.steps_per_goal, goals)


def test_a_refused_sweep_continues_with_the_settings_that_are_listed(sweep, tmp_path):
    keys = {"grid": {"agent.low.alpha": [0.1, 0.2]}, "seeds": 2}
    former = {"agent.delta": 3, "env.view": "ray", "agent.low.temperature": 0.5}
    sweep(tmp_path, settings=former, steps=1000, **keys)
    with pytest.raises(hassle_jax.InputError, match=r"under \[settings\]") as refusal:
        sweep(tmp_path, steps=2000, **keys)
    listed = tomllib.loads(str(refusal.value).split("\n", 1)[1])
    assert listed == {"env.view": "ray", "agent.low.temperature": 0.5}
    runs = sweep(tmp_path, settings={"agent.delta": 3} | listed, steps=2000, **keys)
    assert [run.curves.step[-1] for run in runs] == [2000, 2000]


SMALL = {"agent.hlos": 5, "agent.tiles.bits": 8}


def test_a_run_of_format_4_opens_without_the_settings_that_did_nothing():
    run, stored = (
        hassle_jax.load(FORMAT_4 / "run"),
        json.loads((FORMAT_4 / "run/run.json").read_text()),
    )
    assert run.config.settings.items() < stored["settings"].items()
    assert {"agent.gains.door", "agent.tiles.on"}.isdisjoint(run.config.settings)
    assert run.state["memory.high.charts.0.neighbours"].shape == (2, 5, 12)
    assert hassle_jax.evaluate(run, steps=500).median > 0


def test_format_4_is_resumed_and_extended_to_what_one_command_gives(train, tmp_path, capsys):
    stored, options = hassle_jax.load(FORMAT_4 / "run"), {"seeds": 2, "progress": True}
    out = shutil.copytree(FORMAT_4 / "unfinished", tmp_path / "unfinished")
    assert_same_curves(train(SMALL, out=out, **options).curves, stored.curves)
    assert "Resuming" in capsys.readouterr().err
    longer = train(
        SMALL, out=shutil.copytree(stored.folder, tmp_path / "run"), steps=4000, **options
    )
    assert "at 75%" in capsys.readouterr().err
    assert_same_curves(longer.curves, train(SMALL, seeds=2, steps=4000).curves)


def test_old_checkpoints_still_count_after_the_plan_is_rewritten(
    train, tmp_path, monkeypatch, capsys
):
    out = shutil.copytree(FORMAT_4 / "unfinished", tmp_path / "run")
    with monkeypatch.context() as patch:
        patch.setattr(Training, "_continue", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            train(SMALL, seeds=2, out=out)
    assert json.loads((out / "checkpoints/plan.json").read_text())["format"] == 5
    train(SMALL, seeds=2, out=out)
    assert "Resuming" in capsys.readouterr().err


def test_a_transfer_of_format_4_still_knows_its_source(tmp_path, capsys):
    out = shutil.copytree(FORMAT_4 / "transfer", tmp_path / "run")
    options = {"goal": (1, 1), "steps": 1000, "out": out, "schedule": "nested"}
    hassle_jax.transfer(FORMAT_4 / "run", **options)
    assert "holds this run already" in capsys.readouterr().err


def test_a_hybrid_opens_whole_and_says_why_it_cannot_go_on(train, tmp_path):
    run = hassle_jax.load(shutil.copytree(FORMAT_4 / "hybrid", tmp_path / "run"))
    assert run.config.settings["agent.confirm"]
    assert run.state["live.work.percept.sighted"].shape == (2,)
    assert hassle_jax.summarize(run).median > 0
    sizes = {"agent.hlos": 4, "agent.subpolicies": 2}
    for use in (
        hassle_jax.evaluate,
        hassle_jax.transfer,
        lambda run: train(sizes, preset="paper", seeds=2, out=run.folder),
    ):
        with pytest.raises(hassle_jax.InputError, match="mixes parts of the presets"):
            use(run)


@pytest.mark.parametrize(
    ("agent", "options", "names"), json.loads((FORMAT_4 / "arrays.json").read_text())
)
def test_checkpoints_keep_their_names(agent, options, names):
    """A field that is renamed needs `stored_as`."""
    state = jax.eval_shape(hassle_jax.make_train(agent, **options).init, np.uint32(0))
    assert sorted(to_arrays(state.run)) == names.split()
