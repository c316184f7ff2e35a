import jax
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import hassle_jax
from hassle_jax import InputError
from hassle_jax.plots.arrows import arrows, attempts
from hassle_jax.store.files import WRITTEN
from hassle_jax.trained.watching import watch
from helpers import assert_same_run, contents
from toys import Line

NESTED = {"schedule": "nested", "progress": False}


@pytest.fixture(scope="module")
def run(train, tmp_path_factory):
    settings = {"env.senses": "position", "agent.regions.radius": 3, "agent.subpolicies": 2}
    settings |= {"agent.delta": None}
    sizes = {"steps": 60_000, "every": 5000, "eval_every": 60_000, "eval_steps": 3000}
    return train(settings, out=tmp_path_factory.mktemp("run"), **sizes)


def test_a_greedy_evaluation_is_that_of_training(run):
    before = contents(run.folder)
    summary = hassle_jax.evaluate(run.folder, steps=3000, greedy=True, **NESTED)
    np.testing.assert_array_equal(summary.levels, run.evaluation.steps_per_goal[:, -1])
    assert contents(run.folder) == before


def test_an_exploring_evaluation_does_not_learn(run, train):
    assert hassle_jax.evaluate(run, **NESTED).median == pytest.approx(
        hassle_jax.summarize(run).median, rel=0.1
    )
    novice = train(run.config.settings | {"agent.delta": None}, steps=50, every=50)
    assert hassle_jax.evaluate(novice, **NESTED).median > 5 * run.facts.optimal_steps


def test_step_by_step_it_does_as_well(run):
    agent = hassle_jax.load_agent(run.folder, seed=1)
    env, keys = agent.env, iter(jax.random.split(jax.random.key(0), 5000))
    reset = jax.jit(lambda key: env.reset(env.reset_noise.sample(key)))
    step = jax.jit(lambda x, action, key: env.step(x, action, env.step_noise.sample(key)))
    with pytest.raises(InputError, match="start"):
        agent.step(None)
    steps = 0
    for _ in range(150):
        state, observation = reset(next(keys))
        action = agent.start(observation)
        while not (outcome := (result := step(state, action, next(keys)))[1]).terminated:
            state, action, steps = result[0], agent.step(outcome.observation), steps + 1
    assert 1 + steps / 150 == pytest.approx(hassle_jax.summarize(run).levels[1], rel=0.2)
    assert agent.intent.subgoal == 0
    with pytest.raises(InputError, match=r'info\["senses"\]'):
        agent.start(np.zeros(18))


def test_a_transfer_keeps_the_subpolicies_and_forgets_the_goal(run):
    moved = hassle_jax.transfer(run, goal=(1, 1), steps=1, **NESTED)
    assert moved.config.label.endswith("goal=1,1, subpolicies kept")
    name = "live.work.active.weights"
    assert (moved.state[name] != run.state[name]).any(axis=-1).sum(axis=-1).max() <= 2
    assert not moved.state["memory.high.charts.0.values"].any()
    before, after = (x.state["memory.high.charts.0.neighbours"] for x in (run, moved))
    np.testing.assert_array_equal(after[before > 0], before[before > 0])
    assert (after[before == 0] == -1).all()


def test_a_transfer_learns_sooner_and_extends_exactly(run, tmp_path):
    options = {"goal": "first", "steps": 20_000, "every": 1000} | NESTED
    kept, afresh = (hassle_jax.transfer(run, keep=x, **options) for x in ("subpolicies", "none"))
    assert kept.curves.goals[:, :4].sum() > 1.5 * afresh.curves.goals[:, :4].sum()
    assert hassle_jax.summarize(kept).median < 1.8 * kept.facts.optimal_steps
    hassle_jax.transfer(run, out=tmp_path, **options | {"steps": 7000, "seeds": 2})
    assert_same_run(hassle_jax.transfer(run, out=tmp_path, **options), kept)
    with pytest.raises(InputError, match=r"origin\.keep is subpolicies, not all"):
        hassle_jax.transfer(run, out=tmp_path, keep="all", settings=kept.config.settings, **options)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("transfer {} --set agent.hlos=7", "does not fit: its memory.capabilities is"),
        ("transfer {} --seeds 4", "has the seeds 0 to 2"),
        ("transfer {} --goal 0,0", "not a free cell"),
        ("transfer {0} --goal 1,1 --out {0}", "holds another run"),
        ("show {} --seed 9", "has the seeds 0 to 2"),
        ("show {} --env toys:Line", "has the built-in office"),
        ("evaluate {} --steps 0", "steps = 0"),
        ("evaluate nowhere", "Cannot read"),
    ],
)
def test_bad_input(run, cli, tmp_path, command, message):
    result = cli(command.format(run.folder))
    assert (result.exit_code, contents(tmp_path)) == (2, {})
    assert message in result.stderr


def test_show(run, cli, tmp_path):
    assert "specialist" in cli(f"show {run.folder} --seed 1 --out .").stdout
    assert set(contents(tmp_path)) - {WRITTEN} == {
        "episode.gif",
        "policy.png",
        "specialists.csv",
        "specialists.png",
    }
    with Image.open("episode.gif") as gif:
        assert gif.n_frames > run.facts.optimal_steps
    table = pd.read_csv("specialists.csv")
    # Every episode ends in an attempt at the goal.
    goals = (table.attempts * table.reached)[table.subgoal == 0].sum()
    assert 40_000 / goals == pytest.approx(hassle_jax.summarize(run).levels[1], rel=0.15)


def test_the_scene_is_a_walk_and_its_arrows_lead_to_the_goal(run):
    scene = watch(run.with_seeds(range(1, 2)))
    moves = np.abs(np.diff(scene.path, axis=0)).sum(axis=1)[~scene.over[:-1]]
    assert set(moves) == {0, 1, 2}  # 2 through a door
    assert {tuple(x) for x in scene.path[scene.over]} == {scene.goal}
    assert attempts(scene).steps.sum() > 39_900
    tips = [x.get_path().vertices for x in arrows(scene).axes[0].patches]
    assert min(np.abs(x - scene.goal[::-1]).sum(axis=1).min() for x in tips) < 1


def test_a_flat_agent_in_a_world_without_a_map(tmp_path):
    flat = hassle_jax.train("linear", env=Line(), seeds=1, steps=600, **NESTED)
    shown = hassle_jax.show(flat, out=tmp_path)
    assert (shown.table, shown.files) == (None, [tmp_path / "episode.gif"])
    with pytest.raises(InputError, match="has no subpolicies"):
        hassle_jax.transfer(flat, settings={"env.slip": 0.5})
