import csv
import json

import numpy as np
import pytest

import hassle_jax
from hassle_jax import InputError
from hassle_jax.run.runner import Runner
from hassle_jax.store import folder, tables
from hassle_jax.store.files import LOCK, WRITTEN
from helpers import TWO_ROOMS, assert_same_curves, assert_same_run, contents


def test_what_a_folder_holds(train, tmp_path):
    run = train(out=tmp_path, every=20)
    assert set(contents(tmp_path)) - {LOCK, WRITTEN} == {
        "run.json",
        "curves.csv",
        "checkpoint.npz",
        "curve.png",
    }
    record = json.loads((tmp_path / "run.json").read_text())
    assert record["format"] == 5
    assert record["label"] == "hassle tuned on rooms.txt, agent.delta=3.0"
    assert record["map"] == TWO_ROOMS.split()
    assert record["settings"]["agent.delta"] == 3
    assert record["settings"]["agent.low.alpha"] == 0.44
    assert record["steps_per_second"] == pytest.approx(9000 / record["train_seconds"])
    assert {"versions", "devices", "compile_seconds", "diverged_seeds"} < set(record)
    header, *rows = csv.reader((tmp_path / "curves.csv").read_text().splitlines())
    assert ",".join(header) == "label,seed,step,episodes,goals,mean_length,mean_return,reward"
    assert len(rows) == 3 * 150
    assert {tuple(row[5:7]) for row in rows if row[3] == "0"} == {("", "")}

    loaded = hassle_jax.load(tmp_path)
    assert (loaded.config, loaded.facts) == (run.config, run.facts)
    assert_same_curves(loaded.curves, run.curves)
    np.testing.assert_equal(loaded.state, run.state)


def test_the_same_run_is_reused(train, tmp_path, monkeypatch, capsys):
    first, before = train(out=tmp_path), contents(tmp_path)
    monkeypatch.setattr(Runner, "compiling", None)
    assert_same_curves(train(out=tmp_path).curves, first.curves)
    assert "holds this run already" in capsys.readouterr().err
    assert contents(tmp_path) == before


def test_another_run_is_refused_with_the_difference(train, tmp_path):
    train(out=tmp_path)
    before = contents(tmp_path)
    with pytest.raises(InputError, match=r"agent\.delta is 3\.0, not 4\.0"):
        train({"agent.delta": 4}, out=tmp_path)
    with pytest.raises(InputError, match="schedule is nested, not lockstep"):
        train(out=tmp_path, schedule="lockstep")
    with pytest.raises(InputError, match="steps is 3000, not 2000"):
        train(out=tmp_path, steps=2000)
    with pytest.raises(InputError, match="the seeds are 0 to 2, not 1 to 9"):
        train(out=tmp_path, first_seed=1, seeds=9)
    with pytest.raises(InputError, match="every is 500, not 100"):
        train(out=tmp_path, every=100)
    with pytest.raises(InputError, match="the map or its goal differs"):
        train(out=tmp_path, map=None)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["thesis.tex", ".lock", "curves.csv", "run.json"])
def test_other_files_are_left_alone(train, tmp_path, name):
    (tmp_path / name).write_text("mine")
    for out in tmp_path, tmp_path / name, tmp_path / name / "below":
        with pytest.raises(InputError, match=name):
            train(out=out)
    assert contents(tmp_path) == {name: b"mine"}


def test_a_second_writer_is_refused(train, tmp_path):
    with folder.claim(tmp_path, [train().config]), pytest.raises(InputError, match="is writing to"):
        train(out=tmp_path)


def test_default_folders_are_numbered(train, tmp_path):
    names = [train(under=tmp_path, seeds=n).folder.name for n in (1, 2, 1)]
    assert names == ["hassle-office-tuned", "hassle-office-tuned-2", "hassle-office-tuned"]


@pytest.mark.parametrize("name", ["run.json", "curves.csv", "checkpoint.npz"])
def test_a_damaged_file_is_named(train, tmp_path, name):
    train(out=tmp_path)
    data = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(data[: len(data) // 2])
    with pytest.raises(InputError, match=f"{name} is damaged"):
        hassle_jax.load(tmp_path)


@pytest.mark.parametrize("harm", [lambda x: x[:-4], lambda x: x.replace(b",0,500,", b",0,500,1")])
def test_changed_numbers_are_not_carried_into_a_longer_run(train, tmp_path, harm):
    train({"env.step_reward": -1}, out=tmp_path)
    (tmp_path / "curves.csv").write_bytes(harm((tmp_path / "curves.csv").read_bytes()))
    before = contents(tmp_path)
    with pytest.raises(InputError, match=r"curves\.csv is damaged"):
        train({"env.step_reward": -1}, out=tmp_path, steps=4000)
    assert contents(tmp_path) == before


def test_other_line_ends_are_no_damage(train, tmp_path):
    run, file = train(out=tmp_path), tmp_path / "curves.csv"
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n").rstrip())
    assert_same_run(hassle_jax.load(tmp_path), run)


@pytest.mark.parametrize("label", ['a\nb"c', "a\rb", "a,\r\n"])
def test_a_long_table_opens_with_any_label(train, tmp_path, label):
    curves = train(steps=40_000, every=2).curves
    tables.write(tmp_path / "curves.csv", [label], [curves])
    (read,) = tables.read(tmp_path / "curves.csv", [[]], *curves[:3], tables.checksum([curves]))
    assert_same_curves(read, curves)


def test_a_default_folder_in_use_is_passed_over(train, tmp_path):
    with folder.claim_numbered(tmp_path / "hassle-office-tuned", [train().config]):
        assert train(under=tmp_path).folder.name == "hassle-office-tuned-2"


def test_a_long_table_is_stored_as_parquet(train, tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "MAX_CSV_ROWS", 500)
    monkeypatch.setattr(tables, "BATCH", 77)
    train(out=tmp_path, every=20)
    longer = train(out=tmp_path, every=20, steps=4000)
    assert [path.name for path in tmp_path.glob("curves.*")] == ["curves.parquet"]
    assert_same_run(hassle_jax.load(tmp_path), longer)
