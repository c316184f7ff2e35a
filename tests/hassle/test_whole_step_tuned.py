"""The compiled `tuned` agent against the slow one, on the same noise."""

import numpy as np
import pytest

from envs_jax.office import parse_map
from hassle_jax.hassle_tuned.regions import Cell
from hassle_jax.registry.configs import loop_of
from helpers import TWO_ROOMS, Noise
from slow import SlowOffice
from slow_tuned import SlowTuned

STEPS, EVERY = 5000, 1000  # the metric takes the first 2,000
# Mishaps are made common, and tables and thresholds small, so that a short run meets every branch.
ROUGH = {
    "env.slip": 0.1,
    "env.bit_noise": 0.1,
    "env.timeout": 150,
    "agent.hlos": 12,
    "agent.delta": 8,
    "agent.hlo_noise": 0.2,
    "agent.subpolicy_timeout": 12,
    "agent.high.gamma": 0.98,
    "agent.high.kappa": 0.8,
    "agent.tiles.bits": 13,
    "agent.graph.neighbours": 3,
    "agent.graph.impatience": 0.1,
    "agent.split.successes": 2,
    "agent.split.failures": 1,
    "agent.split.returns": 6,
    "agent.split.goals": 3,
}
NO_ARAVQ = {path: None for path in ROUGH if ".split." in path or path == "agent.delta"}
ALWAYS = [
    *("reached", "strayed", "timed out", "confused", "doubted", "confirmed", "momentum"),
    *("no value", "impatient", "remembered", "evicted"),
    *("lookahead", "end unknown", "replay overwritten"),
]
# Each case has a seed, changes to ROUGH, and the further branches that it must meet.
CASES = {
    "default": (10, {}, ["ordinary move", "split at 0.1", "split at 0.4", "no room", "truncated"]),
    "a goal that hurts": (
        13,
        {"env.step_reward": 0.125, "env.goal_reward": -1},
        ["penalty", "missed at a cost"],
    ),
    "three levels, continuing": (
        10,
        {"agent.graph.levels": 3, "agent.graph.roam": True, "agent.subpolicies": 2}
        | {"env.continuing": True, "env.timeout": None, "env.step_reward": -1},
        ["clustered", "cluster full", "stayed in cluster", "left cluster", "roamed", "stood out"],
    ),
    "regions": (
        0,
        NO_ARAVQ
        | {"env.senses": "position", "env.bit_noise": None}
        | {"agent.regions.radius": 3, "agent.hlos": 7},
        ["founded", "joined", "nearer", "no room", "row taken"],
    ),
}


def dense(entries, like, blank=0):
    table = np.full(like.shape, blank, float)
    for index, value in entries.items():
        table[index] = value
    return table


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=2e-4, atol=2e-5)


def assert_same_graph(state, graph):
    for i, level in enumerate(graph.levels):
        path = f"memory.high.charts.{i}"
        values, neighbours = state[f"{path}.values"], state[f"{path}.neighbours"]
        slots = {(n, k): x for n, around in level.neighbours.items() for k, x in enumerate(around)}
        np.testing.assert_array_equal(neighbours, dense(slots, neighbours, -1))
        assert_close(values, dense(level.table, values))
        assert np.abs(values).max() > 0.1
        if level is not graph.levels[-1]:
            of = state[f"memory.high.districts.{i}.of"].tolist()
            assert of == [level.cluster.get(node, node) for node in range(len(of))]
    visits = state["memory.high.visits"]
    np.testing.assert_array_equal(visits, dense(graph.visits, visits))


def assert_same_centres(state, aravq):
    root, moves = (state[f"live.work.percept.metric.{k}"].astype(float) for k in ("root", "moves"))
    assert_close(moves * root.T @ root, aravq.precision)
    models = state["live.work.percept.codebook.models"][:, : len(aravq.centres)]
    centres = np.linalg.solve(np.sqrt(moves) * root, models).T
    np.testing.assert_allclose(centres, aravq.centres, atol=1e-3)


def assert_same_evidence(state, slow):
    successes, failures, goals = (
        state[f"memory.high.evidence.{k}"] for k in ("successes", "failures", "goals")
    )
    counts = {
        (hlo, slot): len(slow.splitting.origins[hlo, other])
        for hlo, around in slow.graph.levels[0].neighbours.items()
        for slot, other in enumerate(around)
    }
    np.testing.assert_array_equal(successes, dense(counts, successes))
    np.testing.assert_array_equal(failures, dense(slow.splitting.failures, failures))
    assert goals == slow.splitting.goals


def assert_same_regions(state, regions):
    table, places = state["live.work.percept.codebook.table"], list(regions.region)
    cells = Cell.unpack(table[[regions.row(place) for place in places]])
    assert cells.hlo.tolist() == [regions.region[place] for place in places]
    assert cells.moves.tolist() == [regions.depth[place] for place in places]
    assert np.count_nonzero(Cell.unpack(table).hlo) == len(places)


def assert_same_curves(curves, slow):
    def per_interval(values):
        return np.reshape(values, (-1, EVERY)).sum(axis=1)

    np.testing.assert_array_equal(curves.goals[0], per_interval(slow.goals))
    np.testing.assert_allclose(curves.reward[0], per_interval(slow.rewards))
    ended, lengths, returns = np.zeros((3, STEPS))
    for end, length in slow.episodes:
        ended[end - 1], lengths[end - 1] = 1, length
        returns[end - 1] = sum(slow.rewards[end - length : end])
    episodes = per_interval(ended)
    np.testing.assert_array_equal(curves.episodes[0], episodes)
    if slow.episodes:
        np.testing.assert_allclose(curves.mean_length[0], per_interval(lengths) / episodes)
        np.testing.assert_allclose(curves.mean_return[0], per_interval(returns) / episodes)


@pytest.mark.parametrize(
    ("case", "schedule"),
    [*((case, "nested") for case in CASES), ("three levels, continuing", "lockstep")],
)
def test_every_table_and_curve_matches(train, case, schedule):
    seed, changes, branches = CASES[case]
    run = train(
        ROUGH | changes,
        preset="tuned",
        map=parse_map(TWO_ROOMS),
        schedule=schedule,
        seeds=1,
        first_seed=seed,
        steps=STEPS,
        every=EVERY,
    )
    noise = Noise(loop_of(run.config), seed, STEPS)
    slow = SlowTuned(SlowOffice(TWO_ROOMS), run.config.settings, noise)
    slow.train(STEPS)

    assert [branch for branch in ALWAYS + branches if not slow.log.events[branch]] == []
    assert slow.log.closest > 5e-5, "Single precision could decide otherwise. Take another seed."

    state = {name: table[0] for name, table in run.state.items()}
    assert_same_curves(run.curves, slow)
    weights = state["live.work.active.weights"]
    assert_close(weights, dense(slow.low.table, weights))
    np.testing.assert_allclose(state["memory.capabilities"], slow.c, rtol=2e-5)
    assert_same_graph(state, slow.graph)
    for name, value in {"gain": slow.scale.mean_gain, "largest": slow.scale.largest}.items():
        assert_close(state[f"live.work.gauge.{name}"], value)
    assert state["live.work.percept.codebook.size"] == slow.hlos.size
    if slow.positions:
        assert_same_regions(state, slow.hlos)
    else:
        assert_same_centres(state, slow.hlos)
        assert_same_evidence(state, slow)
