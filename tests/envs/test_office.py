import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from envs_jax.office import lay_out, paper_map, parse_map
from envs_jax.office.env import FORWARD, LEFT, NO_SLIP, RIGHT, OfficeState, SensorNoise, StepNoise
from envs_jax.office.sight import sighted
from helpers import TWO_ROOMS, assert_rate, cell_at, draws, office, random_map
from slow import SlowOffice

QUIET = StepNoise(np.int32(NO_SLIP), SensorNoise(np.zeros(4, np.float32), np.int32(0)))
NORTH, EAST, SOUTH, WEST = range(4)


def state(row, column, heading, steps=0):
    return OfficeState(*jnp.int32([cell_at(TWO_ROOMS, row, column), heading, steps]))


def places_of(text):
    return list(map(tuple, lay_out(parse_map(text)).position.tolist()))


def many_steps(start, action):
    env = office()
    return jax.jit(jax.vmap(env.step, (None, None, 0)))(
        start, action, draws(env.step_noise, 400_000)
    )


def test_a_step_through_a_door_and_what_is_seen_there():
    after, outcome = office().step(state(6, 6, EAST), FORWARD, QUIET)
    assert after == state(6, 8, EAST, steps=1)
    np.testing.assert_array_equal(outcome.observation.place, [2, 3, 1, 1])
    expected = [[1 / 3, 1, 1, 1 / 2], [0, 0, 1, 1], [1, 0, 0, 0], [0, 1, 0, 0]]
    np.testing.assert_allclose(outcome.observation.features, np.ravel(expected))
    assert outcome[1:4] == (0, False, False)


@pytest.mark.parametrize(
    ("action", "steps", "expected"),
    [
        (FORWARD, 0, (4, True, False)),
        (FORWARD, 19_999, (4, True, False)),
        (LEFT, 19_998, (0, False, False)),
        (LEFT, 19_999, (0, False, True)),
    ],
)
def test_the_goal_terminates_and_the_time_out_truncates(action, steps, expected):
    assert office().step(state(6, 8, EAST, steps), action, QUIET)[1][1:4] == expected


@pytest.mark.parametrize("text", [TWO_ROOMS, "G" + "." * 12, *map(random_map, range(4))])
def test_every_move_and_view_matches_a_walk_on_the_text(text):
    slow, places = SlowOffice(text), places_of(text)
    cases = list(itertools.product(range(1, len(places)), range(4), range(3), range(5)))
    env = office(text)

    def step(cell, heading, action, slip):
        return env.step(OfficeState(cell, heading, 0), action, QUIET._replace(slip=slip))

    after, outcome = jax.device_get(jax.jit(jax.vmap(step))(*np.int32(cases).T))
    moved = [slow.move(places[cell], *rest) for cell, *rest in cases]
    assert [(places[c], h) for c, h in zip(after.cell, after.heading, strict=True)] == moved
    for ours, theirs in zip(
        outcome.observation[:2], zip(*(slow.sense(*m) for m in moved), strict=True), strict=True
    ):
        np.testing.assert_allclose(ours, theirs, rtol=1e-6)


@pytest.mark.parametrize("view", ["half-plane", "sector", "ray"])
@pytest.mark.parametrize("text", [TWO_ROOMS, *map(random_map, range(4, 16))])
def test_the_bits_see_what_a_search_of_the_room_finds(text, view):
    slow = SlowOffice(text, goal_range=3, view=view)
    expected = [[slow.look(place, k)[1:] for k in range(4)] for place in places_of(text)]
    found = sighted(lay_out(parse_map(text)), view, goal_range=3)
    np.testing.assert_array_equal(np.stack(found, axis=-1), expected)


@pytest.mark.parametrize(
    ("view", "cell", "doors", "goals"),
    [
        ("half-plane", (1, 1), "ES", ""),
        ("sector", (1, 1), "ES", ""),
        ("ray", (1, 1), "", ""),
        ("half-plane", (3, 4), "NESW", ""),
        ("sector", (3, 4), "NEW", ""),
        ("half-plane", (5, 10), "NSW", "SW"),
        ("ray", (5, 10), "", ""),
        ("half-plane", (6, 6), "NEW", ""),
    ],
)
def test_views_worked_by_hand(view, cell, doors, goals):
    """The goal is behind a door from (6, 6), and so out of view."""
    bits = sighted(lay_out(parse_map(TWO_ROOMS)), view, 8)
    seen = ["".join(itertools.compress("NESW", x[cell_at(TWO_ROOMS, *cell)])) for x in bits]
    assert seen == [doors, goals]


def test_distances_identify_the_position_in_the_papers_office():
    distance = lay_out(paper_map()).distance
    assert len(np.unique(distance, axis=0)) == len(distance)


def test_slipped_steps():
    after, _ = many_steps(state(2, 2, EAST), FORWARD)
    for row, column, chance in (2, 3, 0.9925), (1, 2, 0.0025), (3, 2, 0.0025), (2, 1, 0.0025):
        assert_rate(after.cell == cell_at(TWO_ROOMS, row, column), chance)
    assert (after.heading == EAST).all()


@pytest.mark.parametrize(("action", "meant"), [(LEFT, WEST), (RIGHT, EAST)])
def test_slipped_turns(action, meant):
    after, _ = many_steps(state(2, 2, NORTH), action)
    for heading, chance in (meant, 0.99), (NORTH, 0.005), (SOUTH, 0.005):
        assert_rate(after.heading == heading, chance)


def test_sensor_noise():
    after, outcome = many_steps(state(6, 8, NORTH), RIGHT)
    features, place = (np.asarray(x)[after.heading == EAST] for x in outcome.observation[:2])
    error = place - [2, 3, 1, 1]
    np.testing.assert_allclose(error.mean(axis=0), 0, atol=4e-4)
    np.testing.assert_allclose(error.std(axis=0), 0.05, rtol=0.01)
    np.testing.assert_allclose(np.corrcoef(error.T), np.eye(4), atol=0.01)
    np.testing.assert_allclose(features[:, :4], 1 / place[:, [1, 2, 3, 0]], rtol=1e-6)
    wrong = features[:, 4:12] != [0, 0, 1, 1, 1, 0, 0, 0]
    assert wrong.sum(axis=1).max() == 1
    assert_rate(wrong.any(axis=1), 0.01)
    for bit in wrong.T:
        assert_rate(bit, 0.01 / 8)


def test_starts_are_uniform_and_never_on_the_goal():
    env = office()
    start, _ = jax.vmap(env.reset)(draws(env.reset_noise, 200_000))
    index, states = np.asarray(4 * start.cell + start.heading), 4 * TWO_ROOMS.count(".")
    assert (index.min(), index.max()) == (4, states + 3)
    for i in range(4, states + 4):
        assert_rate(index == i, 1 / states)


def test_a_continuing_task_starts_anew_without_an_episode_end():
    world = office(continuing=True, step_reward=-1, timeout=1)
    noise = QUIET._replace(start=4 * (cell_at(TWO_ROOMS, 1, 2) - 1) + EAST)
    after, outcome = world.step(state(6, 8, EAST), 0, noise)
    assert (after, outcome[1:]) == (state(1, 2, EAST), (4, False, False, True))
    assert outcome.observation.place.tolist() == [1, 3, 3, 2]
    assert world.step(after, 0, noise)[1][1:] == (-1, False, False, False)


def test_the_tiles_are_two_rounded_distances_and_the_bits_with_the_heading():
    sensors = QUIET.sensors._replace(sonar=np.float32([0.4, -0.4, 0, 0]))
    _, outcome = office().step(state(2, 1, EAST), 0, QUIET._replace(sensors=sensors))
    # Doors lie ahead and to the right.
    assert outcome.observation.tiles.tolist() == [4 * 2 + EAST, 4 * 3 + EAST, 4 * 0b11 + EAST]
