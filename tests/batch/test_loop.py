import json
from dataclasses import replace
from itertools import product

import jax
import numpy as np
import pytest

import hassle_jax
from envs_jax.paths import Maze, MountainCar
from envs_jax.paths.mountain_car import Car
from hassle_jax.batch.exploration import NO_ACTION, EpisodePlan, explore
from hassle_jax.batch.graph import TransitionGraph
from hassle_jax.papers.studies import batch as study

# By column and row. From row 1, the best path is rows 2, 1, 0, for 1 + 2 + 9.
TINY = Maze(np.float32([[0, 0, 0], [-5, 0, 1], [0, 2, -5], [9, 3, 1]]))
EAST, UP, DOWN = range(3)


def follow(graph, *episodes, branch_at=3):
    ones = np.ones(2, np.int32)
    plans = EpisodePlan(ones, np.int32(episodes), branch_at * ones, np.float32(0 * ones), ones)
    log, payoff = jax.device_get(explore(TINY, None, plans, np.uint32(0)))
    return graph.add(ones, log, payoff)


def test_the_maze_s_optimum_is_the_best_of_all_paths():
    maze = Maze(np.random.default_rng(0).normal(size=(6, 4)).astype(np.float32))
    for start, best in enumerate(maze.optimum()):
        rows = start + np.cumsum(list(product([-1, 0, 1], repeat=5)), axis=1)
        rows = rows[((rows >= 0) & (rows < 4)).all(axis=1)]
        assert best == pytest.approx(maze.rewards[np.arange(1, 6), rows].sum(axis=1).max())


def test_generated_mazes_have_the_paper_s_rewards():
    mazes = list(map(Maze.generate, range(10)))
    assert np.mean([x.random_return().sum() for x in mazes]) == pytest.approx(-14_475, rel=0.01)
    goals = np.max([x.rewards[-1] for x in mazes], axis=0)
    assert goals[[0, 20, 40, 60, 80]].tolist() == [-5, 15, -5, 15, -5]
    assert mazes[0].rewards.sum() - goals.sum() == -5 * 3_000


def test_mountain_car_steps_as_gymnasium_s_does():
    env = pytest.importorskip("gymnasium").make("MountainCar-v0").unwrapped
    rng = np.random.default_rng(0)
    states = np.float32([[-1.19, -0.05], *rng.uniform([-1.2, -0.07], [0.5, 0.07], (300, 2))])
    actions = rng.integers(3, size=len(states), dtype=np.int32)
    ours = np.transpose(jax.jit(MountainCar().step)(Car(*states.T), actions))
    for env.state, action, after in zip(states, actions, ours, strict=True):
        np.testing.assert_allclose(after, env.step(action)[0], atol=1e-6)


def test_paths_that_meet_share_the_better_ending():
    graph = TransitionGraph()
    follow(graph, [UP, DOWN, UP], [EAST, EAST, DOWN])  # 4 and 11; they meet in column 2
    assert (graph.best_path(1).actions.tolist(), graph.best_return(1)) == ([UP, DOWN, DOWN], 12)
    batch = graph.batch([graph.best_path(1)], capacity=99)
    found = {
        tuple(x): (v, gap) for x, v, gap in zip(batch.features, batch.value, batch.gap, strict=True)
    }
    assert found == {
        (1, 2): (11, 0),
        (1, 1): (11, 1),
        (2, 1): (9, 0),
        (3, 0): (0, 0),
        (3, 2): (0, 8),
    }
    assert (batch.features[batch.parent[batch.ends]] == [2, 1]).all()

    unshared = TransitionGraph(adopt=False)
    follow(unshared, [UP, DOWN, UP], [EAST, EAST, DOWN])
    assert unshared.best_return(1) == 11


def test_forgetting_keeps_the_known_returns():
    graph = TransitionGraph()
    follow(graph, [UP, DOWN, DOWN], [EAST, EAST, DOWN])
    graph.batch([graph.best_path(1)], capacity=0)
    assert len(graph.steps.key) == 4
    follow(graph, [EAST, UP, EAST], [EAST, UP, EAST])
    batch = graph.batch([graph.best_path(1)], capacity=0)
    assert batch.value[(batch.features == [1, 1]).all(axis=1)].tolist() == [11]


def test_an_episode_leaves_its_path_by_another_allowed_action():
    for episode in follow(TransitionGraph(), [UP, DOWN, NO_ACTION], [UP, DOWN, DOWN], branch_at=1):
        assert episode.actions[:2].tolist() == [UP, EAST]  # up again would leave the maze


def test_a_network_copes_when_every_action_ends_the_episode():
    done = hassle_jax.fit_values(Maze(TINY.rewards[2:]), "network", settings={"explore.rounds": 1})
    assert done.returns.tolist() == [9, 9, 3]
    with pytest.raises(hassle_jax.InputError, match="No action is allowed at start 0"):
        hassle_jax.fit_values(Maze(TINY.rewards[3:]))


@pytest.mark.once
def test_the_advantage_program_solves_the_maze_from_three_starts(cli):
    done = json.loads(cli("fit maze --seed 1 --json").stdout)
    assert done["best_known_training_return"] == done["optimum"] == 15
    assert 0 <= done["regret"] <= 2


@pytest.mark.once
@pytest.mark.slow
def test_the_study_judges_every_claim(cli, monkeypatch):
    """The fitters are stood in for by one quick tree, which must still learn to drive."""
    done = {
        name: hassle_jax.fit_values(name, "tree-supervised", settings={"explore.rounds": 6})
        for name in ("maze", "mountain-car")
    }
    assert done["mountain-car"].returns.mean() > -250

    def fit(problem, fitter, settings, **_):
        bonus = {"tree-advantage": 3, "tree-all": 4}.get(fitter, 0) - len(settings)
        return replace(done[problem], returns=done[problem].returns + bonus)

    monkeypatch.setattr(study, "fit_values", fit)
    monkeypatch.setattr(study, "TRAINING_PROJECTS", 0)
    monkeypatch.setattr(study, "train_guide", lambda *_, **__: type("Shipped", (), {"guide": None}))
    monkeypatch.setattr(study, "random_project", lambda seed, *_, f=study.random_project: f(seed))
    monkeypatch.setattr(study, "BUDGETS", [50, 100])
    monkeypatch.setattr(study, "LONGEST", 1000)
    report = hassle_jax.reproduce("batch-rl", seeds=6, progress=False)
    found = {x.id: x for x in report.claims}
    assert found["lp-advantage"].value == pytest.approx(done["maze"].regret)
    saved = [found[f"{x}-car"].value for x in ("advantage", "advantage-best", "hyperplanes")]
    assert saved == pytest.approx([3, -1, 1])
    assert found["beats-random-30"].value > 0
    assert found["maze-optimum"].verdict == "not reproduced"
    assert {x.stem for x in report.folder.glob("*.png")} == {"maze", "mountain-car", "repairs"}
