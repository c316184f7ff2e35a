import json
import subprocess
import sys

import click
import pytest

import hassle_jax
from hassle_jax.cli.options import WholeNumber
from helpers import assert_same_curves


def test_train_equals_the_python_call(cli, train, map_file):
    result = cli(
        f"train hassle --map {map_file} --set agent.delta=3 --seeds 3 --steps 3k --every 500"
        " --schedule nested"
    )
    assert result.exit_code == 0
    assert "median steps per goal" in result.stdout
    assert "\r" not in result.stderr
    assert_same_curves(hassle_jax.load("runs/hassle-office-tuned").curves, train().curves)


def test_inspect(cli, tmp_path):
    (tmp_path / "tiny").write_text(".G")
    figures = json.loads(cli("inspect tiny --json --set env.slip=0 --set env.timeout=1").stdout)
    assert [figures.pop(x) for x in ("goal", "cut_off_cells", "look_alike_cells")] == [[0, 1], 0, 0]
    assert figures == pytest.approx(
        {"states": 5, "random_walk_success": 1 / 12, "optimal_steps": 2}
    )
    words = cli("inspect office").stdout.split()
    assert (words[words.index("states") + 1], words[-1]) == ("10,973", "0.2429")


def test_a_generated_map_by_name_and_as_a_file(cli, tmp_path):
    (tmp_path / "mine.txt").write_text(cli("map generated-4-2").stdout)
    short = "--json --set env.timeout=9"
    figures = json.loads(cli(f"inspect generated-4-2 {short}").stdout)
    assert figures == json.loads(cli(f"inspect mine.txt {short}").stdout)
    assert "from 1 to 72" in cli("map generated-4-0").stderr


def test_every_listed_setting_is_described_and_settable(cli, train):
    rows = [
        line.split(maxsplit=2) for line in cli("settings hassle --preset paper").stdout.splitlines()
    ]
    changed = train({path: value for path, value, _ in rows}, preset="fitted")
    assert changed.config.settings == train({"agent.delta": 32}, preset="paper").config.settings


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("hasle", "Unknown agent 'hasle'. Did you mean 'hassle'?"),
        ("hassle --env moon", "Unknown environment 'moon'"),
        ("hassle --preset best", "Choose from: paper, fitted, tuned"),
        ("hassle --set agent.low.alpa=1", "Did you mean 'agent.low.alpha'?"),
        ("hassle --set delta=1", "Did you mean 'agent.delta'?"),
        ("hassle --set agent.low=1", "Unknown setting"),
        ("hassle --set agent.low.alpha", "PATH=VALUE"),
        (
            "hassle --set agent.low.temperature=0",
            "agent.low.temperature = '0': it should be greater than 0",
        ),
        ("hassle --set agent.low.temperature=1e-60", "agent.low.temperature"),
        ("hassle --set agent.low.alpha=nan", "finite"),
        ("hassle --set agent.low.alpha=0,1", "valid number"),
        ("hassle --set agent.hlo_noise_mode=never", "'until_change' or 'every_step'"),
        ("hassle --set env.slip=1", "env.slip"),
        ("hassle --set agent.hlos=256 --seeds 1M", "GB of state"),
        ("hassle --env office-aliased --set agent.hlos=5", "Set agent.hlos to 10 or more"),
        ("linear --set agent.delta=3", "Unknown setting"),
        ("hassle --out ''", "name is empty"),
        ("hassle --seeds 0", "seeds = 0"),
        ("hassle --steps -5", "steps = -5"),
        ("hassle --every 1 --steps 1e9", "Raise --every"),
        ("hassle --every 1 --seeds 1M", "GB of curves"),
        ("hassle --eval-every 2M", "nothing would be evaluated"),
        ("hassle --eval-steps 5", "no effect without eval_every"),
        ("hassle --checkpoint-every 0", "more than 0"),
        ("hassle --device abacus", "Unknown device"),
        ("hassle --device cpu:99", "Choose from: cpu:0"),
        ("hassle --wave 0", "wave = 0"),
        ("hassle --processes 2", "Give all three"),
        ("hassle --schedule fast", "Choose from: auto, nested, lockstep"),
        ("hassle --cores 0", "cores = 0"),
        ("hassle --map absent.txt", "Cannot read the map absent.txt"),
    ],
)
def test_bad_input_exits_2_and_writes_nothing(cli, tmp_path, arguments, message):
    result = cli(f"train {arguments}")
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("text", ["1500000", "1_500_000", "1,500,000", "1.5e6", "1.5M", "1500k"])
def test_ways_to_write_a_number(text):
    assert WholeNumber().convert(text, None, None) == 1_500_000


@pytest.mark.parametrize("text", ["1.5", "1,5M", "500.000", "many", "inf", ""])
def test_numbers_that_are_not_whole_or_not_clear(text):
    with pytest.raises(click.BadParameter):
        WholeNumber().convert(text, None, None)


def test_help_does_not_import_jax():
    command = [sys.executable, "-X", "importtime", "-m", "hassle_jax", "train", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--seeds" in result.stdout
    assert "numpy" not in result.stderr
