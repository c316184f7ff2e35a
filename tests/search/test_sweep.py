import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import hassle_jax
from hassle_jax.search.files import SweepFile
from hassle_jax.search.points import sweep_configs
from hassle_jax.search.ranges import Range
from helpers import LABELLED, TWO_ROOMS, assert_same_curves, assert_same_run

FILE = """\
agent = "hassle"
map = "rooms.txt"
seeds = 3
steps = 3_000
[settings]
agent.delta = 3
[grid]
"agent.low.temperature" = [0.02, 0.05]
"env.slip" = [0, 0.1, 0.2]
"""


def configs(source):
    study = SweepFile.read(source, {})
    return sweep_configs(study, study.extent())


@pytest.fixture
def home(tmp_path):
    (tmp_path / "study").mkdir()
    (tmp_path / "study/rooms.txt").write_text(TWO_ROOMS)
    (tmp_path / "study/s.toml").write_text(FILE)
    return tmp_path / "study"


def test_a_grid_compiles_once_and_each_run_is_what_train_gives(cli, home, train):
    result = cli("sweep study/s.toml --schedule nested")
    assert "low.temperature=0.02, env.slip=0.1" in result.stdout
    runs = hassle_jax.load("runs/s")
    assert (len(runs), runs.facts.compilations) == (6, 1)
    for run in runs:
        alone = train(run.config.varied, every=30)
        assert (run.config.label, run.facts.optimal_steps) == (
            alone.config.label,
            alone.facts.optimal_steps,
        )
        assert_same_run(run, alone)
    stored, loaded = pd.read_csv("runs/s/curves.csv"), hassle_jax.frame("runs/s")
    pd.testing.assert_frame_equal(stored, loaded[stored.columns].astype({"label": str}))
    assert loaded.groupby("env.slip").size().to_dict() == {0: 600, 0.1: 600, 0.2: 600}
    record = json.loads((runs.folder / "run.json").read_text())
    assert (record["format"], record["maps"]) == (5, [TWO_ROOMS.split()])
    assert {"curve.png", "settings.png", "summary.csv"} < {x.name for x in runs.folder.iterdir()}
    assert cli("sweep study/s.toml --steps 6k --schedule nested").exit_code == 0
    assert hassle_jax.load("runs/s")[5].curves.step.tolist() == list(range(30, 6001, 30))


def test_lockstep_gives_each_lane_its_own_numbers_and_map(sweep, tmp_path):
    wide = "\n".join(
        row[:2] + row[2] * 9 * (row[2] != "D") + "#" * 9 * (row[2] == "D") + row[2:]
        for row in TWO_ROOMS.split()
    )
    (tmp_path / "a").write_text(wide)
    (tmp_path / "b").write_text(wide[::-1])
    grid = {"map": [str(tmp_path / "a"), str(tmp_path / "b")], "env.slip": [0, 0.3]}
    grid |= {"agent.low.alpha": [0.2, 0.4]}
    keys = {"grid": grid, "seeds": 2, "steps": 2000, "eval_every": 2000, "eval_steps": 200}
    together = sweep(schedule="lockstep", wave=5, **keys)
    assert together.facts.compilations == 1
    assert len({run.state["live.work.active.weights"].tobytes() for run in together}) == 8
    for a, b in zip(together, sweep(**keys), strict=True):
        assert_same_curves(a.curves, b.curves)
        assert_same_curves(a.evaluation, b.evaluation)
        np.testing.assert_allclose(
            a.state["live.work.active.weights"], b.state["live.work.active.weights"], atol=1e-3
        )


def test_agents_and_sizes_are_grouped_and_stored(sweep, tmp_path):
    grid = {"agent.hlos": [10, 4], "agent.low.alpha": [0.001, 0.002]}
    runs = sweep(agent=["hassle", "linear"], grid=grid, out=tmp_path)
    assert (len(runs), runs.facts.compilations) == (6, 3)
    assert runs["linear tuned on rooms.txt, agent.low.alpha=0.002"] is runs[5]
    for stored, run in zip(hassle_jax.load(tmp_path), runs, strict=True):
        assert stored.config == run.config
        assert_same_run(stored, run)
    with pytest.raises(hassle_jax.InputError, match="number of settings is 6, not 4"):
        sweep(grid=grid, out=tmp_path)


def test_maps_and_environments_can_be_varied(home):
    (home / "labelled.txt").write_text(LABELLED)
    (home / "s.toml").write_text(
        '[grid]\nmap = ["labelled.txt", "office-aliased", "office", "generated-3"]'
    )
    assert [c.label.removeprefix("hassle tuned") for c in configs(home / "s.toml")] == [
        " on labelled.txt",
        " on office-aliased",
        "",
        " on generated-3",
    ]


def test_random_search_follows_its_ranges():
    random = {
        "agent.low.alpha": {"min": 1e-5, "max": 0.1, "scale": "log"},
        "agent.low.gamma": {"min": 0.9, "max": 0.999, "scale": "horizon"},
        "env.step_reward": {"min": -1, "max": 3},
        "agent.subpolicies": {"min": 1, "max": 3},
        "agent.hlo_noise_mode": ["on_change", "every_step"],
    }
    drawn = configs({"random": random, "samples": 600})
    assert drawn[:5] == configs({"random": random, "samples": 5})
    assert drawn[:5] != configs({"random": random, "samples": 5, "sample_seed": 1})
    alpha, gamma, high, count, mode = (np.array([c.settings[x] for c in drawn]) for x in random)
    for unit in (np.log10(alpha) + 5) / 4, (-np.log10(1 - gamma) - 1) / 2, (high + 1) / 4:
        assert stats.kstest(unit, "uniform").pvalue > 0.001
    for choices, kinds in (count, 3), (mode, 2):
        counts = np.unique(choices, return_counts=True)[1]
        assert len(counts) == kinds
        assert stats.chisquare(counts).pvalue > 0.001


@pytest.mark.parametrize("scale", ["linear", "log", "horizon"])
def test_a_position_in_a_range_leads_back_to_its_value(scale):
    span = Range(min=0.2, max=0.99, scale=scale)
    for value in 0.2, 0.5, 0.95, 0.99:
        assert span.at(span.position(value), whole=False) == value


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + FILE,
        FILE.replace("\n", "  \r\n") + "\r\n\r\n",
        FILE.replace('"agent.low.temperature"', "agent.low.temperature"),
        FILE.replace("3_000", '"3k"'),
        FILE.replace("3_000", "3e3"),
        FILE.upper().replace("ROOMS.TXT", "rooms.txt"),
        FILE.replace("0.05]", "0.05, 0.050]"),
    ],
)
def test_a_file_as_people_save_it(home, saved):
    (home / "saved.toml").write_bytes(saved.encode())
    assert configs(home / "saved.toml") == configs(home / "s.toml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("agent = hassle", "line 1, column 9"),
        ("seed = 3", "Did you mean 'seeds'?"),
        ("seeds = 0", "seeds = 0"),
        ('steps = "many"', "not a whole number"),
        ("agent = ['hassle']\ngrid = 3", "should be a table"),
        ("[grid]\nagent.low.alpha = [true]", "not a switch"),
        ("[tune]", "hassle-jax tune"),
        ("agent.delta = 3", "Put settings under [settings]"),
        ("agent = ['hassle', 3]", "list of names"),
        ("agent = ['hassle', 'linaer']", "Did you mean 'linear'?"),
        ("map = 'absent.txt'", "Cannot read the map"),
        ("[grid]\nagent.low.alpa = [1]", "Did you mean 'agent.low.alpha'?"),
        ("[grid]\nagent.low.alpha = 1", "valid list"),
        ("[grid]\nagent.low.alpha = []", "at least 1 item"),
        ("[grid]\nagent.low.alpha = [1, -1]", "agent.low.alpha = -1"),
        ("[grid]\nagent.delta = [1]\nseeds = 3", "above the first [table]"),
        ("[grid]\nagent.delta = [1]\n'agent.delta' = [2]", "stands twice"),
        ("[grid]\nenv.slip = [0]\n[settings]\nenv.slip = 0", "both [settings] and [grid]"),
        ("[random]\nenv.slip = {min = 0, max = 0.5}", "samples"),
        ("samples = 3\n[random]\nenv.slip = {min = 0, max = 1}", "env.slip = 1"),
        ("samples = 3\n[random]\nenv.slip = {min = 0}", "max is missing"),
        ("samples = 3\n[random]\nenv.slip = {min = 0, max = 0.5, scale = 'log'}", "more than 0"),
        ("samples = 3\n[random]\nagent.abstraction = {min = 0, max = 1}", "needs a list"),
        ("samples = 1e9\n[random]\nenv.slip = {min = 0, max = 0.5}", "the limit is 100,000"),
    ],
)
def test_a_bad_file_exits_2_and_writes_nothing(cli, tmp_path, text, message):
    (tmp_path / "s.toml").write_text(text)
    result = cli("sweep s.toml")
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["s.toml"]


def test_a_dry_run_counts_the_work_and_stores_nothing(cli, home, tmp_path):
    assert "18: 6 settings by 3 seeds" in cli("sweep study/s.toml --dry-run").stdout
    assert [path.name for path in tmp_path.iterdir()] == ["study"]
    cost = hassle_jax.dry_run(home / "s.toml", eval_every=1000, eval_steps=100, schedule="nested")
    assert (cost.steps, cost.programs) == (18 * 3300, 1)
    folder = hassle_jax.sweep(home / "s.toml", out="out", schedule="nested", progress=False).folder
    size = sum((folder / name).stat().st_size for name in ("curves.csv", "checkpoint.npz"))
    assert cost.disk_bytes == pytest.approx(size, rel=0.3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "seeds = 2\r\n  stepz = 5",
            "line 2, column 3: Unknown key 'stepz'. Did you mean 'steps'?",
        ),
        ("# seeds = 0\nseeds = 0", "line 2, column 1: seeds = 0"),
        ('agent = ["linear", "Hasle"]', "line 1, column 20: Unknown agent 'hasle'"),
        ('agent = "hassle"\n[grid]\n"agent.low.alpa" = [1]', "line 3, column 1: Unknown setting"),
        ('agent = "hassle"\n[settings.agent.low]\n gamma = 7', "line 3, column 2: agent.low.gamma"),
        ("settings = { env.slip = 2 }", "line 1, column 14: env.slip = 2"),
        ('seeds = 1\nmap = "nope.txt"', "line 2, column 7: Cannot read the map"),
        ('seeds = 1\nenv = "toys:Lime"', "line 2, column 7: Unknown name 'Lime'"),
        ("seeds = 1\ngoal = [0, 0]", "s.toml, line 2, column 1: office, line 1"),
        ("seeds = ", "(at end of document)"),
    ],
)
def test_errors_give_the_line_and_column(cli, tmp_path, text, message):
    (tmp_path / "s.toml").write_bytes(text.encode("utf-8-sig"))
    assert message in cli("sweep s.toml").stderr


def test_goals_can_be_swept(sweep):
    runs = sweep(goal=[[1, 1], "last"], steps=500)
    assert [run.config.varied["goal"] for run in runs] == ["1,1", "last"]
    assert sweep(goal=[1, 1], steps=500)[0].config.map == runs[0].config.map != runs[1].config.map
