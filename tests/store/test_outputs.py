"""What a user has written or edited is never lost, and our own output is replaced freely."""

import pytest

import hassle_jax
from hassle_jax.store import outputs
from hassle_jax.store.files import WRITTEN
from helpers import contents


def visible(folder):
    return {name: data for name, data in contents(folder).items() if name[0] != "."}


def test_our_own_output_is_replaced_and_an_edit_is_kept(tmp_path, capsys):
    file = tmp_path / "report.md"
    for text in "one", "two":
        outputs.write_text(file, text)
    assert (visible(tmp_path), capsys.readouterr().err) == ({"report.md": b"two\n"}, "")
    for edit in b"mine", b"mine again":
        file.write_bytes(edit)
        outputs.write_text(file, "three")
    assert visible(tmp_path) == {
        "report.md": b"three\n",
        "report.kept-1.md": b"mine",
        "report.kept-2.md": b"mine again",
    }
    assert "is kept as report.kept-2.md" in capsys.readouterr().err


def test_a_copy_of_our_output_is_the_users(tmp_path):
    outputs.write_text(tmp_path / "a.csv", "first")
    (tmp_path / "b.csv").write_text("first\n")
    outputs.write_text(tmp_path / "b.csv", "second")
    assert (tmp_path / "b.kept-1.csv").read_text() == "first\n"


def test_with_no_list_only_a_file_that_would_change_is_kept(tmp_path):
    for name in "same.csv", "other.csv":
        outputs.write_text(tmp_path / name, "first")
    (tmp_path / WRITTEN).unlink()
    outputs.write_text(tmp_path / "same.csv", "first")
    outputs.write_text(tmp_path / "other.csv", "second")
    assert set(visible(tmp_path)) == {"same.csv", "other.csv", "other.kept-1.csv"}


def test_a_write_that_fails_changes_nothing(tmp_path):
    (tmp_path / "a.csv").write_text("mine")
    with pytest.raises(ZeroDivisionError), outputs.producing(tmp_path / "a.csv") as draft:
        draft.write_text(str(1 / 0))
    assert contents(tmp_path) == {"a.csv": b"mine"}


def test_a_longer_run_keeps_every_file_of_the_users(train, tmp_path):
    train(out=tmp_path)
    (tmp_path / "checkpoints").mkdir()
    mine = {x: x.encode() for x in ("summary.csv", "settings.png", "checkpoints/notes.txt")}
    edits = {"curve.png": b"retouched", "run.json": (tmp_path / "run.json").read_bytes() + b" "}
    for name, data in (mine | edits).items():
        (tmp_path / name).write_bytes(data)
    train(out=tmp_path, steps=4000)
    found = visible(tmp_path)
    assert found["curve.png"].startswith(b"\x89PNG")
    for name in "curve.png", "run.json", "curves.csv", "checkpoint.npz":
        del found[name]
    assert found == mine | {name.replace(".", ".kept-1."): x for name, x in edits.items()}


def test_plots_keep_the_users_files(cli, train, tmp_path):
    run = train(out=tmp_path / "run")
    (mine := tmp_path / "mine").mkdir()
    for name in "summary.csv", "figure.png":
        (mine / name).write_text("mine")
    for _ in range(2):
        assert cli("plot run --out mine").exit_code == 0
        hassle_jax.plot(run, mine / "figure")
    found = visible(mine)
    assert (found.pop("summary.kept-1.csv"), found.pop("figure.kept-1.png")) == (b"mine", b"mine")
    assert set(found) == {"summary.csv", "curve.png", "figure.png"}
