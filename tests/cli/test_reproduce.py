import json
import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import hassle_jax
from hassle_jax.cli.main import main
from hassle_jax.papers import peer, reproduction
from hassle_jax.papers.claims import MEASURES
from hassle_jax.papers.experiment import Experiment
from hassle_jax.registry.configs import loop_of
from hassle_jax.run.placement import Placement
from hassle_jax.run.runner import Runner
from helpers import contents, office


def cli(command):
    return CliRunner().invoke(main, command, catch_exceptions=False)


def test_list():
    names = [line.split()[0] for line in cli("list").stdout.splitlines()]
    assert names == [
        "ablations",
        "all",
        "batch-rl",
        "hassle-2004",
        "hassle-exp1",
        "hassle-exp2",
        "hassle-tuned",
        "maxq",
        "readings",
        "sensing",
    ]


@pytest.mark.once
@pytest.mark.slow
def test_a_short_reproduction_writes_everything_and_is_reused(tmp_path, monkeypatch):
    options = f"--seeds 2 --steps 30k --out {tmp_path} --schedule nested"
    assert cli(f"reproduce hassle-exp1 {options}").exit_code == 0
    assert not (tmp_path / "figure-4.png").exists()
    trained = (tmp_path / "runs/mlp/run.json").read_bytes()
    assert "run too short" in cli(f"reproduce hassle-2004 {options}").stdout
    assert (tmp_path / "runs/mlp/run.json").read_bytes() == trained

    report, claims = (tmp_path / "report.md").read_text(), (tmp_path / "claims.json").read_text()
    for stem in "figure-1", "figure-2", "figure-3", "figure-4", "specialists":
        assert (tmp_path / f"{stem}.png").read_bytes().startswith(b"\x89PNG")
        assert (tmp_path / f"{stem}.pdf").read_bytes().startswith(b"%PDF")
        assert f"({stem}.png)" in report
    found = {
        claim["id"]: claim for claim in json.loads(claims, parse_constant=pytest.fail)["claims"]
    }
    known = hassle_jax.experiments()
    assert list(found) == [c.id for x in known["hassle-2004"].parts for c in known[x].claims]
    assert (found["states"]["value"], found["states"]["verdict"]) == (10_973, "reproduced")
    assert found["level-mean"]["verdict"] == found["lstm-later"]["verdict"] == "run too short"

    for stem, count in ("figure-2", 5), ("figure-4", 4):
        numbers = pd.read_csv(tmp_path / f"{stem}.csv")
        assert ",".join(numbers) == "learner,step,mean,median,low,high,failed"
        ends = numbers.groupby("learner").last()
        assert len(ends) == count
        for name, x in ends.iterrows():
            row = (
                f"| {name} | 2 | 30,000 | {x['median']:,.0f} | {x['mean']:,.0f} | {x.failed:.0f} |"
            )
            assert row in report.replace("at least ", "")

    monkeypatch.setattr(Runner, "compiling", None)
    assert cli(f"reproduce hassle-exp2 {options}").exit_code == 0
    assert (tmp_path / "claims.json").read_text() == claims
    assert "--seeds 2 and --steps 30000" in cli(f"reproduce hassle-2004 --out {tmp_path}").stderr


@pytest.fixture
def two_readings(monkeypatch, map_file):
    whole = hassle_jax.experiments()["readings"].model_dump()
    whole["runs"] = {x: whole["runs"][x] | {"map": str(map_file)} for x in ("adopted", "ray")}
    whole["figures"]["readings"]["runs"] = list(whole["runs"])
    monkeypatch.setattr(reproduction, "experiments", lambda: {"readings": Experiment(**whole)})
    return whole


def test_readings_give_each_choice_its_own_runs_on_the_seeds_asked_for(two_readings, tmp_path):
    assert cli(f"reproduce readings --steps 60k --first-seed 7 --out {tmp_path}").exit_code == 0
    run = hassle_jax.load(tmp_path / "runs/ray")
    assert (run.config.settings["env.view"], run.curves.seed[0]) == ("ray", 7)
    episodes, lengths = run.curves.episodes[:, -5:], np.nan_to_num(run.curves.mean_length[:, -5:])
    median = np.median((episodes * lengths).sum(axis=1) / episodes.sum(axis=1))
    last = pd.read_csv(tmp_path / "readings.csv").iloc[-1]
    assert last.learner.endswith("One ray")
    assert last["median"] == pytest.approx(median)
    assert f"One ray | 40 | 60,000 | {median:,.0f} |" in (tmp_path / "report.md").read_text()


def test_a_reproduction_with_other_settings_is_left_alone(two_readings, tmp_path):
    command = f"reproduce readings --seeds 2 --steps 3k --out {tmp_path}"
    assert cli(command).exit_code == 0
    before = contents(tmp_path)
    two_readings["runs"]["adopted"]["settings"] = {"env.view": "sector"}
    result = cli(command)
    assert result.exit_code == 2
    assert f"not sector. Give --out a new or empty folder, or move {tmp_path}" in result.stderr
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("hassle2004", "Did you mean 'hassle-2004'?"),
        ("hassle-2004 --seeds 0", "seeds = 0"),
        ("hassle-2004 --steps 0", "steps = 0"),
        ("sensing --steps 100", "takes no --steps"),
        ("hassle-2004 --schedule fast", "Unknown schedule"),
        ("hassle-2004 --out .", "already holds other files, such as report.md"),
    ],
)
def test_bad_input_exits_2_and_writes_nothing(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "report.md").write_text("mine")
    result = cli(f"reproduce {arguments}")
    assert result.exit_code == 2
    assert message in result.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_all_runs_every_experiment_in_its_own_folder(tmp_path, monkeypatch):
    known, calls = hassle_jax.experiments(), {}
    parts = {y for x in known["all"].parts for y in known[x].parts or [x]}
    assert parts == {name for name, x in known.items() if not x.parts}

    def record(name, out, steps, **options):
        calls[name] = out.name, steps
        return reproduction.Report(seeds=None, steps=None)

    everything = reproduction.reproduce
    monkeypatch.setattr(reproduction, "reproduce", record)
    everything("all", steps=100, out=tmp_path)
    assert calls == {x: (x, None if known[x].study else 100) for x in known["all"].parts}


@pytest.mark.parametrize("name", ["ablations", "hassle-tuned", "maxq", "readings"])
def test_every_run_and_name_of_an_experiment_is_valid(name):
    x = hassle_jax.experiments()[name]
    for learner in x.runs.values():
        for config in reproduction._configs(learner, x, reproduction.Sizes(), Placement.choose()):
            assert loop_of(config).env.spec.actions in (3, 6, 7)
    assert {key for item in [*x.claims, *x.figures.values()] for key in item.runs} == set(x.runs)
    assert all(claim.measure in MEASURES for claim in x.claims)


@pytest.mark.slow
def test_maxq_s_claims_are_judged(tmp_path, monkeypatch):
    whole = hassle_jax.experiments()["maxq"].model_dump()
    whole["runs"] = {x: whole["runs"][x] for x in ("paper", "q", "tuned", "direct", "reuse")}
    whole["claims"] = [x for x in whole["claims"] if set(x["runs"]) <= set(whole["runs"])]
    whole["figures"] = {"reuse": whole["figures"]["reuse"]}
    monkeypatch.setattr(reproduction, "experiments", lambda: {"maxq": Experiment(**whole)})
    report = hassle_jax.reproduce("maxq", seeds=12, out=tmp_path, progress=False)
    verdicts = {claim.id: claim.verdict for claim in report.claims}
    assert verdicts == dict.fromkeys(["memory", "speed-up-tuned", "reuse"], "reproduced")
    assert "Median return" in (tmp_path / "report.md").read_text()


def test_ablations_set_learners_against_cases_and_a_peer(tmp_path, monkeypatch, map_file):
    whole = hassle_jax.experiments()["ablations"].model_dump()
    whole["cases"] = {"Calm": {"map": str(map_file)}}
    whole["cases"]["Slippery"] = {"map": str(map_file), "settings": {"env.slip": 0.3}}
    whole["runs"] = {key: whole["runs"][key] for key in ("tuned", "no-momentum", "race")}
    whole["runs"]["race"]["map"] = str(map_file)
    whole["figures"]["ablations"]["runs"] = ["tuned", "no-momentum"]
    whole["claims"] = [claim for claim in whole["claims"] if claim["id"] == "momentum"]
    small = hassle_jax.experiments()["ablations"].model_validate(whole)
    monkeypatch.setattr(reproduction, "experiments", lambda: {"ablations": small})
    monkeypatch.setattr(peer, "available", lambda: False)

    command = f"reproduce ablations --seeds 2 --steps 24k --out {tmp_path}"
    assert "PQN is left out" in cli(command).stderr
    run = hassle_jax.load(tmp_path / "runs/no-momentum")["Slippery"]
    assert run.config.settings["env.slip"] == 0.3
    assert run.config.settings["agent.search.momentum"] == 0
    ratio = hassle_jax.summarize(run).median / run.facts.optimal_steps
    assert re.search(
        rf"without momentum \| .* \| {ratio:.2f}", (tmp_path / "report.md").read_text()
    )

    goals = [[0, 1, 12_000, 12_000, 12_000, 12_000]] * 2
    made_up = {"first_seed": 0, "every": 4000, "train_seconds": 60, "cores": 1, "rejax": "0"}
    stored = peer.PeerRun(settings=small.pqn, goals=goals, **made_up)
    stored.beside = hassle_jax.load(tmp_path / "runs/race").config.program["hash"]
    (tmp_path / "runs/pqn.json").write_text(stored.model_dump_json())
    again = cli(command)
    assert again.exit_code == 0
    assert "holds PQN's run already" in again.stderr
    assert "| PQN (rejax 0) | 12,000 steps, 30 s |" in (tmp_path / "report.md").read_text()


@pytest.mark.slow
def test_pqn_learns_a_small_office():
    pytest.importorskip("rejax")
    settings = hassle_jax.experiments()["ablations"].pqn | {"exploration_fraction": 0.3}
    run = peer.train(office(), peer.PqnSettings(**settings), range(1), 120_000, 6)
    assert run.every / run.goals[0][-1] < 20 < run.every / run.goals[0][0]
