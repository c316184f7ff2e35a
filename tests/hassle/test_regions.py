import os
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import hassle_jax
from envs_jax.office import parse_map
from envs_jax.office.layout import fields
from hassle_jax.hassle_tuned.regions import PATIENCE, UNCHARTED, Regions
from hassle_jax.trained.behaviour import Behaviour
from helpers import assert_same_curves

SERPENT = parse_map("\n".join(["." * 12, "#" * 11 + ".", "." * 12, "." + "#" * 11, "." * 11 + "G"]))
POSITION = {"env.senses": "position", "agent.regions.radius": 5, "agent.delta": None}


@jax.jit
def enter(regions, x, hlo, room):
    return regions.store().enter(jnp.float32([x]), hlo, 2, room, jnp.bool(True))


def walk(path, regions=None, room=9):
    regions, hlo = (regions or Regions.init(64)).start(jnp.float32([path[0]]))
    seen = []
    for x in path[1:]:
        regions, hlo = enter(regions, x, hlo, room)
        seen.append(int(hlo))
    return regions, seen


def test_a_region_is_founded_after_visits_and_grows_to_its_radius():
    regions, seen = walk([1, 0] * (PATIENCE + 1))
    assert seen == [UNCHARTED] * 2 * PATIENCE + [2]
    regions, seen = walk([0, 1, 2, 3, 4], regions)
    assert seen == [2] * 4
    # 3 and 4 only counted as part of it. 3 then founds the next, which 4 and 5 join.
    assert [int(regions.start(jnp.float32([x]))[1]) for x in range(5)] == [2, 2, 2, 1, 1]
    regions, seen = walk([2, 3] * PATIENCE + [4, 5, 4, 3, 2], regions)
    assert seen[-7:] == [2, 3, 3, 3, 3, 3, 2]


def test_with_no_room_left_the_last_region_takes_all():
    regions, _ = walk([1, 0] * (PATIENCE + 1) + list(range(1, 9)), room=3)
    assert (int(regions.start(jnp.float32([8]))[1]), regions.size) == (2, 3)


def test_regions_are_connected_and_solve_what_the_sonar_cannot(train):
    run = train(POSITION, map=SERPENT, steps=120_000, every=10_000)
    assert hassle_jax.summarize(run).median < 1.3 * run.facts.optimal_steps
    behaviour = Behaviour(run)
    for hlos in behaviour.hlos:
        areas = fields(behaviour.layout, hlos)
        assert len(set(areas[hlos > UNCHARTED])) == len(set(hlos[hlos > UNCHARTED])) >= 4


def test_regions_grow_alike_under_both_schedules(train):
    options = {"settings": POSITION | {"env.timeout": 90}, "map": SERPENT, "steps": 2000}
    nested, lockstep = (train(schedule=x, **options) for x in ("nested", "lockstep"))
    assert_same_curves(nested.curves, lockstep.curves)
    name = "live.work.percept.codebook.table"
    np.testing.assert_array_equal(nested.state[name], lockstep.state[name])


@pytest.mark.once
def test_train_warns_where_the_sonar_cannot_tell_cells_apart(train, capsys):
    train(map=parse_map("..D..D..D.G"), agent="hassle", steps=500, progress=True)
    assert "100% of the cells look like another" in capsys.readouterr().err


@pytest.mark.skipif(jax.__version_info__ < (0, 12), reason="older versions always keep the mark")
def test_a_loop_with_large_tables_is_compiled_whole():
    script = "import hassle_jax; hassle_jax.train(steps=9, settings={'env.senses': 'position'})"
    logged = {"TF_CPP_MIN_LOG_LEVEL": "0", "TF_CPP_VMODULE": "thunk_emitter=3"}
    variables = os.environ | logged | {"JAX_ENABLE_COMPILATION_CACHE": "false"}
    log = subprocess.run(
        [sys.executable, "-c", script], env=variables, capture_output=True, check=True
    )
    assert b"thunk_emitter" in log.stderr
    assert b"jit_advance_" not in b"".join(
        x for x in log.stderr.splitlines() if b"as a call thunk" in x
    )
