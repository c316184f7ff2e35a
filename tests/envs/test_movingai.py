import json
from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage

import hassle_jax
from envs_jax._config.errors import InputError
from envs_jax.office import lay_out, parse_map, read_map
from envs_jax.office.layout import cut_off_cells, look_alike_cells
from helpers import LABELLED

SHARED = Path(__file__).parents[3] / "shared" / "data" / "maps"
HEADER = "type octile\nheight 3\nwidth 5\nmap\n"
SMALL = HEADER + ".G@S.\nTW@O.\n@....\n"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="MovingAI's maps are absent")


@pytest.mark.parametrize(
    "text",
    [
        SMALL,
        "\ufeff" + SMALL.replace("\n", "\r\n"),
        SMALL.replace("\n", "  \n") + "\n \n",
        SMALL.upper(),
        SMALL.lower(),
        "My map\n\n" + SMALL.replace("map\n", "map\n\n"),
        SMALL.replace("height 3\nwidth 5", "width\t5\nheight 3"),
    ],
)
def test_g_is_ground_and_the_goal_is_the_last_free_cell(tmp_path, text):
    (tmp_path / "x").write_bytes(text.encode())
    assert read_map(tmp_path / "x").rows == ("..#..", "####.", "#...G")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SMALL.replace("S", "?"), r"line 5, column 4: '\?' is not a cell. A MovingAI"),
        (
            SMALL.replace("O.", "O"),
            "line 6, column 5: this row has 4 cells where the header says 5",
        ),
        (SMALL + ".....", "line 8, column 1: the map has 4 rows where the header says 3"),
        (HEADER, "line 5, column 1: the map has 0 rows"),
        (SMALL.replace("width 5", "width five"), "line 3, column 1: a MovingAI header"),
        (SMALL.replace("map\n", ""), "line 4, column 1: a MovingAI header"),
        (HEADER + "@@@@@\n" * 3, "no floor"),
        (SMALL.replace("3", "2000").replace("5", "2000"), "the limit is 1,048,576 cells"),
    ],
)
def test_bad_files_name_the_line(text, message):
    with pytest.raises(InputError, match=message):
        parse_map(text)


@pytest.mark.parametrize("goal", ["0,3", "0, 3", "(0 3)", (0, 3), [0, 3], np.array([0, 3])])
def test_ways_to_give_a_goal(goal):
    assert parse_map(SMALL, goal=goal).goal == (0, 3)


@pytest.mark.parametrize(
    ("goal", "message"),
    [
        ("1,3", "line 6, column 4: the goal 1,3 is not a free cell. The nearest is 0,3"),
        ("4,0", "rows 0 to 2 and the columns 0 to 4"),
        ("-1,0", "ROW,COLUMN"),
        (3, "ROW,COLUMN"),
    ],
)
def test_bad_goals(goal, message):
    with pytest.raises(InputError, match=message):
        parse_map(SMALL, goal=goal)


def test_a_moved_goal_leaves_floor_with_the_label_around_it():
    moved = parse_map(LABELLED, goal="First")
    assert (moved.goal, moved.rows[6]) == ((1, 1), "#333311D444#")
    assert parse_map("...", goal="last").rows == ("..G",)


@pytest.mark.parametrize("seed", range(5))
def test_only_cells_that_reach_the_goal_are_kept(seed):
    free = np.random.default_rng(seed).random((12, 15)) < 0.62
    free[-1, -2:] = True
    office = parse_map("\n".join("".join(row) for row in np.where(free, ".", "#")), goal="last")
    areas, _ = ndimage.label(free)
    layout, ours = lay_out(office), areas == areas[-1, -1]
    assert sorted(layout.position.tolist()) == np.argwhere(ours).tolist()
    assert cut_off_cells(office, layout) == (free & ~ours).sum() > 0


def test_cells_that_look_alike():
    assert look_alike_cells(lay_out(parse_map("..D..D..G"))) == 4


def test_the_commands_report_cut_off_cells(cli, tmp_path):
    (tmp_path / "s.map").write_text(SMALL)
    figures = json.loads(
        cli("inspect s.map --json --no-random-walk --goal first --set env.slip=0").stdout
    )
    # From the one other cell: a step, after no turn, one turn either way, or two.
    assert figures["optimal_steps"] == pytest.approx(2)
    assert (figures["states"], figures["cut_off_cells"], figures["random_walk_success"]) == (
        5,
        7,
        None,
    )
    result = cli("train linear --map s.map --seeds 1 --steps 600 --out run")
    assert "on s.map, goal=2,4, env.senses=position" in result.stdout
    assert "cut-off cells          2;" in result.stdout
    assert hassle_jax.load("run").facts.cut_off_cells == 2


@needs_shared
@pytest.mark.parametrize("name", ["arena", "maze-32-32-2", "random-32-32-10", "room-64-64-8"])
def test_the_public_maps_load(name):
    path = SHARED / f"{name}.map"
    office = read_map(path)
    layout = lay_out(office)
    assert len(layout.ahead) + cut_off_cells(office, layout) == path.read_text().count(".")


@needs_shared
@pytest.mark.once
@pytest.mark.parametrize("name", ["room-32-32-4", "room-64-64-8"])
def test_hassle_comes_within_twice_the_optimum_in_the_rooms(name):
    run = hassle_jax.train(map=SHARED / f"{name}.map", seeds=4, steps=5_000_000, progress=False)
    assert hassle_jax.summarize(run).median < 2 * run.facts.optimal_steps
