import json

import pytest
from click.testing import CliRunner

import hassle_jax
from hassle_jax.cli.main import main
from hassle_jax.run.runner import Runner


def cli(command):
    return CliRunner().invoke(main, command, catch_exceptions=False)


def test_list():
    names = [line.split()[0] for line in cli("list").stdout.splitlines()]
    assert names == ["hassle-2004", "hassle-exp1", "hassle-exp2"]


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
    assert list(found) == [c.id for x in hassle_jax.experiments().values() for c in x.claims]
    assert (found["states"]["value"], found["states"]["verdict"]) == (10_973, "reproduced")
    assert found["level-mean"]["verdict"] == found["lstm-later"]["verdict"] == "run too short"

    monkeypatch.setattr(Runner, "compiling", None)
    assert cli(f"reproduce hassle-exp2 {options}").exit_code == 0
    assert (tmp_path / "claims.json").read_text() == claims
    assert "--seeds 2 and --steps 30000" in cli(f"reproduce hassle-2004 --out {tmp_path}").stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("hassle2004", "Did you mean 'hassle-2004'?"),
        ("hassle-2004 --seeds 0", "seeds = 0"),
        ("hassle-2004 --steps 0", "steps = 0"),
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
