from dataclasses import replace

import numpy as np
import pytest

import hassle_jax
from hassle_jax import InputError
from hassle_jax.registry import catalog
from hassle_jax.run.runner import Runner
from hassle_jax.search import tuning
from hassle_jax.search.files import TuningFile
from hassle_jax.search.points import Space


@pytest.fixture
def study(map_file):
    """It starts far too hot, and with far too small a step size."""
    return {
        "map": str(map_file),
        "settings": {"agent.delta": 3},
        "tune": {
            "agent.low.temperature": {"min": 0.5, "max": 50, "scale": "log"},
            "agent.low.alpha": {"min": 1e-5, "max": 0.003, "scale": "log"},
        },
        "schedule": "nested",
        "steps": 6000,
        "seeds": 2,
        "population": 6,
        "generations": 2,
        "held_out_seeds": 4,
    }


def test_it_finds_a_known_optimum(study, monkeypatch):
    def bowl(run, scale):
        s = run.config.settings
        return (
            np.log(s["agent.low.temperature"] / 7) ** 2 + np.log(s["agent.low.alpha"] / 2e-5) ** 2
        )

    monkeypatch.setattr(tuning, "cost", bowl)
    found = hassle_jax.tune(study, generations=30, steps=6, seeds=1, progress=False).settings
    assert list(found.values()) == pytest.approx([7, 2e-5], rel=0.1)


def test_it_improves_on_seeds_that_it_never_saw(study):
    study |= {"preset": "paper", "steps": 30_000, "generations": 6, "held_out_seeds": 20}
    study["tune"]["agent.low.temperature"]["min"] = 0.01
    study["tune"]["agent.low.alpha"]["max"] = 0.03
    start, result = hassle_jax.tune(study, progress=False).held_out
    assert hassle_jax.probability_better(result, start).low > 0.5


def test_a_search_is_stored_resumed_and_extended(study, tmp_path, monkeypatch):
    hassle_jax.tune(study, generations=1, out=tmp_path, progress=False)
    found = hassle_jax.tune(study, out=tmp_path, progress=False)
    np.testing.assert_array_equal(found.costs, hassle_jax.tune(study, progress=False).costs)
    seen = [set(hassle_jax.load(path)[0].curves.seed) for path in tmp_path.glob("generation-*")]
    assert len(set.union(*seen, set(found.held_out[0].curves.seed))) == 2 + 2 + 4
    (again,) = hassle_jax.sweep(tmp_path / "tuned.toml", seeds=4, schedule="nested", progress=False)
    np.testing.assert_array_equal(again.curves.goals, found.held_out[1].curves.goals)
    monkeypatch.setattr(Runner, "compiling", None)
    assert "held-out seeds 0 to 3" in str(hassle_jax.tune(study, out=tmp_path, progress=False))
    for change in {"spread": 0.5}, {"seeds": 3}:
        with pytest.raises(InputError, match="generation-001 holds another run"):
            hassle_jax.tune(study | change, out=tmp_path, progress=False)


def test_each_case_is_compared_with_its_own_start(study):
    found = hassle_jax.tune(study, grid={"env.slip": [0, 0.5]}, generations=1, progress=False)
    rows = [line for line in str(found).splitlines() if line.startswith("env.slip=")]
    assert sorted(("start" in row, row.endswith("-")) for row in rows) == (
        [(False, False)] * 2 + [(True, True)] * 2
    )


def test_the_cost_by_hand(train):
    run = train(seeds=2)
    goals = np.array([[0, 0, 0, 50, 25, 100], [9, 9, 9, 9, 9, 9]])
    facts = run.facts.model_copy(update={"optimal_steps": 5, "diverged_seeds": [1]})
    run = replace(run, curves=run.curves._replace(goals=goals), facts=facts)
    assert tuning.cost(run) == pytest.approx(np.log(2 * 4 * 1 * 100**3) / 6)


@pytest.mark.parametrize("name", [*catalog.AGENTS, "hassle-fitted", "hassle-lstm-fitted"])
def test_each_searched_preset_has_a_recipe_whose_ranges_hold_it_and_its_start(name):
    study = TuningFile.read(tuning.recipes()[name], {})
    agent = name.removesuffix("-fitted")
    for preset in study.preset, "tuned" if agent == name else "fitted":
        space = Space(study.model_copy(update={"preset": preset}), study.tune, 1)
        config, *_ = space.configs({}, study.extent())
        assert config.agent == agent
        assert [x for x, r in study.tune.items() if not r.min <= config.settings[x] <= r.max] == []
