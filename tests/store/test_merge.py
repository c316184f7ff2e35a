import pytest

import hassle_jax
from hassle_jax import InputError
from helpers import assert_same_run

KEYS = {"grid": {"agent.low.alpha": [0.001, 50]}, "eval_every": 1500, "eval_steps": 200}


def test_a_job_array_merges_to_what_one_job_gives(sweep, cli, tmp_path):
    whole = sweep(out="whole", seeds=4, **KEYS)
    for first, seeds in (0, 1), (1, 3):
        sweep(out=f"part-{first}", first_seed=first, seeds=seeds, **KEYS)
    assert "2 runs, each 4 seeds" in cli("merge part-1 part-0 --out all").stdout
    for name in "curves.csv", "evaluation.csv", "summary.csv":
        assert (tmp_path / "all" / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()
    for merged, run in zip(hassle_jax.load("all"), whole, strict=True):
        assert_same_run(merged, run)
        assert merged.facts.diverged_seeds == run.facts.diverged_seeds
    assert whole[1].facts.diverged_seeds == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ({"first_seed": 2}, "both hold seed 2"),
        ({"first_seed": 5}, "--first-seed 3 --seeds 2"),
        ({"first_seed": 3, "steps": 4000}, "steps is 3000, not 4000"),
        ({"first_seed": 3, "settings": {"env.slip": 0.5}}, "env.slip is 0.01, not 0.5"),
    ],
)
def test_folders_that_do_not_fit_are_refused(train, tmp_path, second, message):
    parts = [train(out=tmp_path / "a").folder, train(out=tmp_path / "b", **second).folder]
    with pytest.raises(InputError, match=message):
        hassle_jax.merge(parts, tmp_path / "all")
    assert not (tmp_path / "all").exists()
