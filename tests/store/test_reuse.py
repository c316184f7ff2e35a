"""A stored run is reused only if the same computation would be done again."""

import json
from dataclasses import dataclass, replace
from functools import wraps

import jax
import pytest

import hassle_jax
from envs_jax._xla.compiling import as_one_function
from hassle_jax import InputError
from hassle_jax.common import provenance
from hassle_jax.run import nested, programs
from hassle_jax.run.loop import Loop
from hassle_jax.run.nested import advance
from hassle_jax.store import finished
from hassle_jax.training import reports as report_files
from helpers import assert_same_run, contents
from toys import Line, Q

BRIEF = {"seeds": 1, "steps": 400, "every": 100, "schedule": "nested", "progress": False}
LONGER = BRIEF | {"steps": 40_000}


@pytest.fixture(autouse=True)
def _no_figures(monkeypatch):
    monkeypatch.setattr(report_files, "complete", lambda runs, folder: None)


def edited(cls, **members):
    return dataclass(type(cls.__name__, (cls,), members))


def rewrite(folder, **program):
    record = json.loads((folder / "run.json").read_text())
    record["program"] = program and record["program"] | program
    (folder / "run.json").write_text(json.dumps(record))


@pytest.mark.parametrize(
    "change",
    [
        {"env": edited(Line, actions=3)},
        {"env": edited(Line, optimal_return=-5)},
        {"env": edited(Line, optimal_steps=12)},
        {"agent": edited(Q, frozen=lambda self, greedy: replace(self, alpha=0.0))},
    ],
    ids=["actions", "optimal_return", "optimal_steps", "frozen"],
)
def test_a_change_to_a_users_code_is_noticed(tmp_path, change):
    options = BRIEF | {"agent": Q, "env": Line, "eval_every": 200, "eval_steps": 50}
    hassle_jax.train(out=tmp_path, **options)
    before = contents(tmp_path)
    for steps in 400, 800:
        with pytest.raises(InputError, match=r"holds another run, in which the code .* differs"):
            hassle_jax.train(out=tmp_path, **options | change | {"steps": steps})
    assert contents(tmp_path) == before


@pytest.mark.parametrize("schedule", ["nested", "lockstep"])
def test_a_change_to_this_package_counts_if_it_changes_the_computation(
    tmp_path, monkeypatch, capsys, schedule
):
    options = BRIEF | {"env": "two-rooms", "schedule": schedule, "under": tmp_path}
    monkeypatch.setattr(jax, "jit", lambda f, usual=jax.jit, **k: usual(anew(f), **k))
    monkeypatch.setattr(nested, "advance_whole", lambda *x: as_one_function(anew(advance))(*x))
    monkeypatch.setattr(programs, "_sharded", programs._sharded.__wrapped__)
    first = hassle_jax.train("q", **options)
    monkeypatch.setattr(provenance, "_source", lambda: "a later version")
    assert hassle_jax.train("q", **options).folder == first.folder
    assert "holds this run already" in capsys.readouterr().err
    step = Loop.step

    def better_paid(*arguments):
        after, totals = step(*arguments)
        return after._replace(reward=after.reward + 1), totals

    monkeypatch.setattr(Loop, "step", better_paid)
    later = hassle_jax.train("q", **options)
    assert later.folder != first.folder
    assert later.curves.reward.sum() == first.curves.reward.sum() + 400


CALLING_BACK = """
import jax, numpy as np
from toys import Line

class Paid(Line):
    def step(self, x, action, key):
        x, seen, _, end = super().step(x, action, key)
        pay = jax.pure_callback(lambda: np.float32({pay}), jax.ShapeDtypeStruct((), "float32"))
        return x, seen, pay, end
"""


def test_a_change_behind_a_callback_is_noticed(tmp_path):
    runs = []
    for pay in 1, 1, 50:
        (tmp_path / "paid.py").write_text(CALLING_BACK.format(pay=pay))
        runs.append(hassle_jax.train(Q, env=f"{tmp_path}/paid.py:Paid", under=tmp_path, **BRIEF))
    assert runs[0].folder == runs[1].folder != runs[2].folder
    assert runs[2].curves.reward.sum() == 50 * 400


def anew(function):
    """JAX would remember how it has traced the function."""
    return wraps(function)(lambda *arguments: function(*arguments))


def test_another_jax_continues_a_run_only_if_the_code_is_the_same(train, tmp_path):
    train(out=tmp_path)
    rewrite(tmp_path, jax="0.9.0", hash="traced otherwise")
    assert_same_run(train(out=tmp_path, steps=4000), train(steps=4000))
    rewrite(tmp_path, jax="0.9.0", hash="traced otherwise", source="another")
    with pytest.raises(InputError, match=r"JAX is 0\.9\.0, and the code may differ"):
        train(out=tmp_path, steps=4000)


def test_a_users_run_with_no_program_on_record_opens_but_is_not_reused(tmp_path):
    run = hassle_jax.train(Q, env=Line, out=tmp_path, **BRIEF)
    rewrite(tmp_path)
    assert_same_run(hassle_jax.load(tmp_path), run)
    with pytest.raises(InputError, match="recorded too loosely"):
        hassle_jax.train(Q, env=Line, out=tmp_path, **BRIEF)


def test_checkpoints_that_lost_their_plan_still_know_their_program(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(finished, "save", None)
        with pytest.raises(TypeError):
            hassle_jax.train(Q, env=Line, out=tmp_path, checkpoint_every=1e-9, **LONGER)
    (tmp_path / "checkpoints" / "plan.json").unlink()
    with pytest.raises(InputError, match="is from another run"):
        hassle_jax.train(Q, env=edited(Line, optimal_steps=12), out=tmp_path, **LONGER)
