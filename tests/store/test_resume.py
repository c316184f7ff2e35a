"""Runs that are stopped, extended, damaged or short of disk end as if nothing had happened."""

import errno
import itertools
import os
import shutil
import signal
from contextlib import contextmanager

import numpy as np
import pytest

import hassle_jax
from hassle_jax import InputError
from hassle_jax.common.curves import Curves
from hassle_jax.run.batches import Batch
from hassle_jax.store.checkpoints import Journal
from hassle_jax.training import reports as report_files
from helpers import assert_same_run, contents

# A reward that single precision cannot add up exactly, and a checkpoint after each call.
ODD = {"env.goal_reward": 0.1}
LONG = {"steps": 1_200_000, "every": 100_000, "seeds": 2, "checkpoint_every": 1e-9}


@pytest.fixture(autouse=True)
def _no_figures(monkeypatch):
    monkeypatch.setattr(report_files, "complete", lambda runs, folder: None)


@contextmanager
def ctrl_c(after):
    """Sends the signal once that many checkpoints are written."""
    write, calls = Journal.write, itertools.count(1)

    def write_and_interrupt(*arguments):
        write(*arguments)
        if next(calls) == after:
            signal.raise_signal(signal.SIGINT)

    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(Journal, "write", write_and_interrupt)
        yield
    assert signal.signal(signal.SIGINT, usual) is signal.default_int_handler


def checkpoints(path):
    return sorted(path.glob("checkpoints/*.npz"))


def test_a_stopped_run_goes_on_from_where_it_was(train, tmp_path, monkeypatch):
    with ctrl_c(after=2):
        train(ODD, out=tmp_path, cores=1, **LONG)
    with pytest.raises(InputError, match="not finished"):
        hassle_jax.load(tmp_path)
    with pytest.raises(InputError, match=r"env\.goal_reward is 0\.1, not 4"):
        train(out=tmp_path, **LONG)
    starts, learn = [], Batch._learn
    monkeypatch.setattr(Batch, "_learn", lambda *a: starts.append(a[1]) or learn(*a))
    resumed = train(ODD, out=tmp_path, cores=1, **LONG | {"checkpoint_every": None})
    assert starts == [2 * 2**19, 0]
    assert_same_run(resumed, train(ODD, **LONG))
    assert not (tmp_path / "checkpoints").exists()


@pytest.mark.parametrize("schedule", ["nested", "lockstep"])
def test_a_run_stopped_again_and_again_around_its_evaluations(train, tmp_path, schedule):
    options = {"schedule": schedule, "eval_every": 1000, "eval_steps": 300, "cores": 1}
    for after in 1, 2, 1:
        with ctrl_c(after):
            train(ODD, out=tmp_path, checkpoint_every=1e-9, **options)
    assert len(checkpoints(tmp_path)) == 2
    assert_same_run(train(ODD, out=tmp_path, **options), train(ODD, **options))


@pytest.mark.parametrize("schedule", ["nested", "lockstep"])
def test_more_steps_and_seeds_extend_a_run(train, tmp_path, schedule):
    options = {"schedule": schedule, "eval_every": 1000, "eval_steps": 300}
    train(ODD, out=tmp_path / "grown", first_seed=1, seeds=1, steps=1500, **options)
    train(ODD, out=tmp_path / "grown", first_seed=1, seeds=2, steps=2250, every=None, **options)
    train(out=tmp_path / "other", seeds=1)
    train(ODD, out=tmp_path / "grown", every=None, **options)
    train(ODD, out=tmp_path / "whole", **options)
    grown, whole = (hassle_jax.load(tmp_path / name) for name in ("grown", "whole"))
    assert grown.config == whole.config
    np.testing.assert_equal(grown.state, whole.state)
    np.testing.assert_equal(grown.evaluation._asdict(), whole.evaluation._asdict())
    # The interval that step 2,250 cut in two is summed in two parts.
    np.testing.assert_allclose(grown.curves.totals(), whole.curves.totals(), rtol=1e-6)
    np.testing.assert_equal(*(np.delete(x.curves.totals(), 4, 1) for x in (grown, whole)))


def test_curves_give_their_totals_back_exactly():
    rng = np.random.default_rng(0)
    totals = rng.lognormal(0, 9, (100, 100, 5))
    totals[..., :3] = rng.integers(1, 10**6, (100, 100, 3))
    axes = np.arange(100), np.arange(100), np.ones(100)
    curves = Curves.from_totals(*axes, totals)
    np.testing.assert_equal(Curves.from_totals(*axes, curves.totals())._asdict(), curves._asdict())


def test_the_finished_run_stays_while_a_longer_one_is_under_way(train, tmp_path):
    short = train(out=tmp_path, **LONG | {"steps": 100_000})
    with ctrl_c(after=1):
        train(out=tmp_path, **LONG)
    assert_same_run(hassle_jax.load(tmp_path), short)
    assert_same_run(train(out=tmp_path, **LONG | {"steps": 100_000}), short)
    assert_same_run(train(out=tmp_path, **LONG), train(**LONG))


@pytest.mark.parametrize("harm", ["empty", "half", "one bit"])
def test_a_damaged_checkpoint_is_named_and_the_one_before_is_kept(train, tmp_path, harm):
    with ctrl_c(after=2):
        train(out=tmp_path, cores=1, **LONG)
    _, newest = checkpoints(tmp_path)
    data = bytearray(newest.read_bytes())
    data[data.index(b"memory.capabilities") + 1000] ^= 1
    newest.write_bytes(data[: {"empty": 0, "half": len(data) // 2, "one bit": None}[harm]])
    before = contents(tmp_path)
    with pytest.raises(InputError, match=f"{newest.name} is damaged.*Delete that file"):
        train(out=tmp_path, **LONG)
    assert contents(tmp_path) == before
    newest.unlink()
    assert_same_run(train(out=tmp_path, **LONG), train(**LONG))


def test_a_damaged_plan_loses_no_work(train, tmp_path, capsys):
    with ctrl_c(after=2):
        train(under=tmp_path, **LONG)
    (plan,) = tmp_path.glob("*/checkpoints/plan.json")
    plan.write_text("{")
    with pytest.raises(InputError, match=r"plan\.json is damaged.*Delete that file"):
        train(under=tmp_path, **LONG)
    plan.unlink()
    for other in {"settings": ODD}, {"first_seed": 1}:
        with pytest.raises(InputError, match="is from another run"):
            train(under=tmp_path, **LONG, **other)
    assert_same_run(train(under=tmp_path, progress=True, **LONG), train(**LONG))
    assert "Resuming" in capsys.readouterr().err


def test_a_finished_run_with_a_damaged_checkpoint_keeps_its_curves(train, tmp_path):
    run = train(out=tmp_path)
    (tmp_path / "checkpoint.npz").write_bytes(b"PK")
    for steps in 3000, 4000:
        with pytest.raises(InputError, match=r"checkpoint\.npz is damaged"):
            train(out=tmp_path, steps=steps)
    assert hassle_jax.load(tmp_path, state=False).curves.goals.sum() == run.curves.goals.sum()
    (tmp_path / "checkpoint.npz").unlink()
    assert_same_run(train(out=tmp_path), run)


@pytest.mark.parametrize(("saves", "message"), [(2, "Cannot save a"), (5, "cannot be written")])
def test_a_full_disk_keeps_the_last_checkpoint(train, tmp_path, monkeypatch, saves, message):
    savez, calls, before = np.savez, itertools.count(), {}

    def fill(path, **arrays):
        if next(calls) < saves:
            return savez(path, **arrays)
        before.update(contents(tmp_path / "checkpoints"))
        path.write_bytes(b"PK")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(np, "savez", fill)
        with pytest.raises(OSError, match=f"{message}.*No space left.*repeat the command") as error:
            train(out=tmp_path, cores=1, **LONG)
    assert contents(tmp_path / "checkpoints") == before
    assert len(before) > 2
    whole = train(**LONG)
    assert_same_run(train(out=tmp_path, **LONG), whole)
    if saves == 5:
        assert_same_run(error.value.run, whole)


def test_a_kill_between_any_two_changes_to_the_folder(sweep, tmp_path, monkeypatch):
    """Copies the folder at each such moment of a sweep and of its extension, and resumes each."""
    options = {"grid": {"agent.low.alpha": [0.001, 0.002]}, "seeds": 1, "cores": 1}
    live, copies = tmp_path / "live", []

    def watched(function):
        def copy_first(*arguments, **keywords):
            with monkeypatch.context() as patch:
                for name, plain in usual.items():
                    patch.setattr(os, name, plain)
                copies.append(shutil.copytree(live, tmp_path / str(len(copies))))
            return function(*arguments, **keywords)

        return copy_first

    whole = sweep(steps=4000, **options)
    usual = {name: getattr(os, name) for name in ("rename", "replace", "unlink", "rmdir", "fsync")}
    live.mkdir()
    with monkeypatch.context() as patch:
        patch.setattr("hassle_jax.training.session.CHECKPOINT_SECONDS", 1e-9)
        for name, function in usual.items():
            patch.setattr(os, name, watched(function))
        sweep(out=live, steps=2000, **options)
        finished_from = len(copies)
        sweep(out=live, steps=4000, **options)
    assert len(copies) > 30
    for number, copy in enumerate(copies):
        if number >= finished_from:
            assert hassle_jax.load(copy)[0].config.steps in (2000, 4000)
        sweep(out=copy, steps=4000, **options)
        for a, b in zip(hassle_jax.load(copy), whole, strict=True):
            assert_same_run(a, b)
