"""Users' parts in HASSLE. The how-to page, which the docs' tests run, has parts that learn."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import pytest

import hassle_jax
from hassle_jax import InputError, with_parts
from hassle_jax.registry.configs import list_settings
from helpers import assert_same_run
from toys import Line

BRIEF = {"env": Line, "seeds": 2, "steps": 1200, "every": 600, "progress": False}


@dataclass
class Thirds:
    first: int = 1

    def init(self, sizes):
        return 0

    def learn(self, seen, observation):
        return seen + 1

    def classify(self, seen, observation):
        return self.first + observation.place[0].astype(int) // 4


class Next:
    """Aims at the next HLO, and from the last at the goal. It counts what was reached."""

    def init(self, key, sizes):
        return jnp.zeros(sizes.hlos)

    def values(self, counts, hlo):
        return 1e3 * (jnp.arange(len(counts)) == (hlo + 1) % 4)

    def learn(self, counts, attempt):
        return counts.at[attempt.seen].add(~attempt.missed)


class Onwards:
    def init(self, key, sizes):
        return 0

    def values(self, steps, observation, attempt):
        return jnp.array([0, 1])

    def learn(self, steps, observation, action, outcome, attempt):
        return steps + 1.0


@dataclass
class Epsilon:
    epsilon: float = 0.0

    def choose(self, values, time, key):
        return jnp.where(jax.random.uniform(key) < self.epsilon, 0, values.argmax())


ALL = with_parts(abstraction=Thirds, high_level=Next, subpolicies=Onwards, exploration=Epsilon)


@pytest.mark.parametrize("schedule", ["nested", "lockstep"])
def test_every_part_is_called_as_documented(schedule):
    """The agent walks straight through three HLOs of four steps each, 100 times."""
    run = hassle_jax.train(
        ALL,
        preset="paper",
        schedule=schedule,
        metrics=True,
        **BRIEF | {"settings": {"agent.hlo_noise": 0}},
    )
    assert run.config.label.startswith("hassle+Thirds+Next+Onwards+Epsilon paper on Line")
    assert run.curves.goals.tolist() == [[50, 50]] * 2
    assert run.state["live.work.active.state"].tolist() == [1200] * 2
    assert run.state["live.work.percept.codebook.state"].tolist() == [1200] * 2
    # In the first episode, HLOs 2 and 3 cannot be subgoals yet.
    assert run.state["memory.high"][:, :4].tolist() == [[100, 0, 99, 99]] * 2
    assert (run.metrics["attempt_length"] == 4).all()


def test_parts_are_swept_resumed_frozen_and_shown(tmp_path):
    keys = {
        "agent": ALL,
        "env": Line,
        "seeds": 2,
        "every": 600,
        "grid": {"exploration.epsilon": [0.0, 0.4]},
    }
    hassle_jax.sweep(keys, steps=600, out=tmp_path, progress=False)
    runs = hassle_jax.sweep(keys, steps=1200, out=tmp_path, progress=False)
    assert runs.facts.compilations == 1
    whole = hassle_jax.train(ALL, settings={"exploration.epsilon": 0.4}, **BRIEF)
    assert_same_run(runs[1], whole)
    assert runs[0].curves.goals.sum() > 2 * whole.curves.goals.sum()
    player = hassle_jax.load_agent(whole, greedy=True)
    assert [player.start(5), player.step(6, -1)] == [1, 1]
    assert (player.intent.hlo, player.intent.subgoal) == (2, 3)
    assert player._acting.carry.active.state == 1200
    with pytest.raises(InputError, match="needs the code of hassle"):
        hassle_jax.show(tmp_path, env=Line)
    shown = hassle_jax.show(tmp_path, env=Line, agent=ALL)
    assert {"policy.png", "specialists.csv"} <= {file.name for file in shown.files}


@pytest.mark.slow
def test_a_part_is_shown_in_an_office(train, tmp_path):
    agent = with_parts(exploration=Epsilon(0.3))
    shown = hassle_jax.show(train(agent=agent, seeds=1), out=tmp_path)
    assert shown.table.attempts.sum() > 100


def test_the_settings_of_a_replaced_part_give_way_to_its_fields():
    agent = with_parts(exploration=Epsilon(0.25))
    ours, theirs = ({x.path for x in list_settings(x, "paper", {})} for x in ("hassle", agent))
    assert ours - theirs == {f"agent.low.{x}" for x in ("temperature", "heat", "cooling_steps")}
    assert theirs - ours == {"exploration.epsilon"}
    with pytest.raises(InputError, match="temperature has no effect here: Epsilon replaces"):
        hassle_jax.train(agent, settings={"agent.low.temperature": 1})


def edited(cls, **members):
    return type("Broken", (cls,), members)


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({}, "at least one part"),
        ({"exploration": Next}, r"Next is not an exploration: it needs the method choose"),
        ({"high_level": edited(Next, values=lambda *_: [1, 2])}, r"should have the shape \(10,\)"),
        ({"high_level": edited(Next, learn=lambda *_: None)}, "keep its structure"),
        ({"subpolicies": edited(Onwards, values=lambda *_: 1 // 0)}, "ZeroDivisionError"),
        ({"exploration": edited(Epsilon, choose=lambda *_: 0.5)}, "one whole number"),
        ({"abstraction": Thirds(first=0)}, "out of range"),
    ],
)
def test_a_faulty_part_is_refused(parts, message):
    with pytest.raises(InputError, match=message):
        hassle_jax.train(with_parts(**parts), preset="paper", **BRIEF)
