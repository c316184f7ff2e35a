import json
from pathlib import Path

import numpy as np
import pytest

import hassle_jax
from envs_jax.sensing import synthetic_wafers
from hassle_jax.sensing.wafer.choosing import STOP, Economics, advise, handle
from hassle_jax.sensing.wafer.mixture import Mixture, fit

PRICES = Economics(value=10, package_cost=4, test_cost=0.5)


def random_mixture(rng, dice=40):
    return Mixture(np.float32([0.5, 0.3, 0.2]), np.float32(rng.uniform(0.05, 0.95, (3, dice))))


def test_em_finds_a_known_mixture_despite_gaps():
    truth = random_mixture(rng := np.random.default_rng(0))
    results = rng.random((3000, 40)) < truth.chance[rng.choice(3, 3000, p=[0.5, 0.3, 0.2])]
    found = fit(np.int8(np.where(rng.random(results.shape) < 0.1, -1, results)), 3, 0)
    np.testing.assert_allclose(found.weight, truth.weight, atol=0.03)
    np.testing.assert_allclose(found.chance, truth.chance, atol=0.08)


def test_em_stays_finite_for_a_die_that_never_fails():
    results = np.int8(np.random.default_rng(0).random((12_000, 2)) < [1, 0.7])
    np.testing.assert_allclose(fit(results, 1, 0).chance, [[1, 0.7]], atol=0.01)


@pytest.mark.parametrize("seed", range(8))
def test_the_value_of_information_by_its_definition(seed):
    model = random_mixture(rng := np.random.default_rng(seed))
    present = rng.random(40) < 0.95
    known = np.int8(np.where(present & (rng.random(40) < seed / 20), rng.integers(2, size=40), -1))

    def p_pass(known):
        belief = model.weight * np.choose(known + 1, [1, 1 - model.chance, model.chance]).prod(
            axis=1, dtype=float
        )
        return np.where(known >= 0, known, belief @ model.chance / belief.sum()) * present

    def value(known):
        return np.maximum(10 * p_pass(known) - 4, 0).sum()

    found, p = advise((model, PRICES), known[None], present[None]), p_pass(known)
    wanted = np.full(40, -np.inf)
    for j in np.flatnonzero(present & (known < 0)):
        bad, good = (value(np.where(np.arange(40) == j, x, known)) for x in (0, 1))
        wanted[j] = p[j] * good + (1 - p[j]) * bad - value(known) - 0.5
    np.testing.assert_allclose(found.voi[0], wanted, atol=1e-3)
    assert found.die[0] == (wanted.argmax() if wanted.max() > 0 else STOP)
    np.testing.assert_array_equal(found.package[0], p > 0.4)


def test_one_test_tells_a_dead_wafer_from_a_sound_one():
    model = Mixture(np.float32([0.5, 0.5]), np.float32([[0.9999] * 40, [0.0001] * 40]))
    results = np.int8([[1] * 40, [0] * 40, [1] * 39 + [-1]])
    assert handle(model, PRICES, results).profit(results, PRICES).tolist() == [239.5, -0.5, 233.5]


@pytest.mark.once
def test_selective_testing_earns_most_on_held_out_wafers(cli):
    Path("w.csv").write_text(
        synthetic_wafers(450, seed=1, radius=5).to_csv().replace("synthetic-", "$")
    )
    found = json.loads(cli("wafer w.csv --json").stdout)
    assert (found["trained_on"], found["held_out"], found["synthetic"]) == (300, 150, False)
    assert all(x["interval"][0] > 0 for x in found["gain_over"].values())
    assert Path(found["picture"]).read_bytes().startswith(b"\x89PNG")
    assert cli("wafer w.csv --test-cost -1").exit_code == 2


@pytest.mark.once
@pytest.mark.slow
def test_the_report_s_claims_are_judged(tmp_path):
    report = hassle_jax.reproduce("sensing", seeds=2, out=tmp_path, progress=False)
    verdicts = {claim.id: claim for claim in report.claims}
    assert verdicts["even-bounds"].verdict == verdicts["repairs"].verdict == "reproduced"
    assert verdicts["even-never-worse"].value < 0 < verdicts["even-beats-chain"].value
    assert verdicts["wafers-over-all"].verdict == "too few seeds"
    for stem in "skier", "terrains", "diagnosis", "wafers":
        assert f"({stem}.png)" in (tmp_path / "report.md").read_text()
        assert (tmp_path / f"{stem}.pdf").is_file()
