from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
import pytest

import hassle_jax
from hassle_jax import InputError
from hassle_jax.flat.agent import Flat
from hassle_jax.flat.presets import PRESETS
from helpers import assert_same_curves, assert_same_run
from toys import Line, Q

QUICK = {"env": Line(), "seeds": 2, "steps": 6000, "every": 500, "progress": False}
QUICK |= {"schedule": "nested"}


@pytest.mark.once
def test_it_learns_the_exact_values_and_is_extended_exactly(tmp_path):
    whole = hassle_jax.train(Q(), eval_every=3000, eval_steps=120, **QUICK)
    assert whole.state["live.work.state.q"][:, :12, 1] == pytest.approx(
        np.tile(np.arange(-12, 0), (2, 1)), abs=1e-3
    )
    assert whole.state["live.work.state.updates"].tolist() == [6000, 6000]
    assert whole.evaluation.mean_return[:, -1].tolist() == [-12, -12]
    assert whole.config.label == "Q on Line"
    for steps in 3000, 6000:
        options = QUICK | {"steps": steps, "out": tmp_path, "eval_every": 3000, "eval_steps": 120}
        extended = hassle_jax.train(Q(), **options)
    assert_same_run(whole, extended)
    assert hassle_jax.load_agent(tmp_path, env=Line, agent=Q, greedy=True).start(3) == 1


def test_it_runs_beside_ours_from_a_file(cli, tmp_path):
    (tmp_path / "s.toml").write_text(
        'agent = ["linear", "toys:Q"]\nenv = "toys:Line"\nseeds = 2\nsteps = 6000\n'
        "[grid]\nagent.epsilon = [0.1, 0.8]\nenv.slip = [0, 0.2]"
    )
    assert "Mean return in the last sixth" in cli("sweep s.toml --out s").stdout
    runs = hassle_jax.load("s")
    assert (len(runs), runs.facts.compilations) == (6, 2)
    assert hassle_jax.summary_table(runs).label[0] == "Q on Line, agent.epsilon=0.1, env.slip=0.0"
    assert (tmp_path / "s/settings.png").is_file()


def test_two_objects_cannot_hide_under_one_label():
    with pytest.raises(InputError, match="Two runs would share the label"):
        hassle_jax.sweep({"agent": [Q(0.1), Q(0.2)]}, **QUICK)


def test_the_tuner_raises_the_return():
    ranges = {"agent.alpha": {"min": 0.1, "max": 1}, "agent.epsilon": {"min": 0.01, "max": 1}}
    study = {"agent": Q(epsilon=0.7), "tune": ranges, "generations": 6, "held_out_seeds": 4}
    assert hassle_jax.tune(study, **QUICK).settings["agent.epsilon"] < 0.3


def test_our_own_interface_works_too():
    @dataclass
    class Mine:
        def build(self, spec):
            return Flat.build(PRESETS["linear"]["tuned"], spec)

    mine, ours = (hassle_jax.train(x, **QUICK) for x in (Mine, "linear"))
    assert_same_curves(mine.curves, ours.curves)


def broken(**members):
    return type("Broken", (Q,), members)


@pytest.mark.parametrize(
    ("agent", "message"),
    [
        (Line(), r"Line is not an agent: it needs the method init\(self, key, spec\)"),
        (broken(act=lambda *_: 0.5), "action from Broken.act should be one whole number"),
        (broken(learn=lambda *_: None), "keep its structure"),
        (broken(act=lambda *_: 1 // 0), r"line \d+: ZeroDivisionError"),
        (broken(act=lambda *_: 2), "out of range"),
        (Q(alpha=1e30), "NaN or infinity"),
    ],
)
def test_the_check_says_what_is_wrong(agent, message):
    with pytest.raises(InputError, match=message):
        hassle_jax.check_agent(agent, Line)


def test_an_agent_that_uses_no_noise_and_learns_nothing():
    class Idle:
        def init(self, key, spec):
            return jnp.zeros(2)

        def act(self, state, observation, key):
            return 1

        def learn(self, state, *step):
            return state

    first, second = hassle_jax.check_agent(Idle, Line).warnings
    assert "did not change" in first
    assert "frozen(self, greedy)" in second
    with pytest.raises(InputError, match="frozen"):
        hassle_jax.train(Idle, eval_every=500, **QUICK)


@pytest.mark.slow
def test_the_check_warns_of_an_index_and_of_learning_when_frozen():
    small = broken(init=lambda self, key, spec: {"q": jnp.zeros((3, 2)), "updates": 0})
    assert "past an array's end" in str(hassle_jax.check_agent(small, Line))
    eager = broken(frozen=lambda self, greedy: self)
    assert "still changes state.q" in str(hassle_jax.check_agent(eager(alpha=0.01), Line))
    assert hassle_jax.check_agent(Q, Line).warnings == []


def test_a_preset_that_no_agent_could_follow_is_refused():
    with pytest.raises(InputError, match="has no presets"):
        hassle_jax.train(Q, env=Line, preset="paper")
    with pytest.raises(InputError, match="has no presets"):
        hassle_jax.sweep({"agent": Q, "env": Line, "preset": ["paper", "tuned"]})
