"""Folders that released versions wrote, against what those versions gave."""

import shlex
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pytest

import hassle_jax
from helpers import TWO_ROOMS, assert_same_curves

FORMAT_1, FORMAT_2, FORMAT_3 = (Path(__file__).parent / f"format-{n}" for n in (1, 2, 3))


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
    assert run.config.identity == stored.config.identity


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
