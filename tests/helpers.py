"""Small worlds and shortcuts that several test files use."""

import jax
import numpy as np

from envs_jax.office import Office, OfficeSettings, lay_out, parse_map
from hassle_jax.common.extent import Extent
from hassle_jax.run.placement import Placement
from hassle_jax.run.randomness import OPTION, RESET, Clock
from hassle_jax.run.runner import Runner

TWO_ROOMS = """\
############
#....#.....#
#....D.....#
#....#.....#
##D#####D###
#......#...#
#......D.G.#
############
"""


LABELLED = """\
############
#1111#22222#
#1111D22222#
#1111#22222#
##D#####D###
#333311#444#
#333311D4G4#
############
"""


def office(text=TWO_ROOMS, **settings):
    return Office.build(lay_out(parse_map(text)), OfficeSettings(**settings))


def cell_at(text, row, column):
    return lay_out(parse_map(text)).position.tolist().index([row, column])


def random_words(*shape, seed=0):
    return np.random.default_rng(seed).integers(2**32, size=shape, dtype=np.uint32)


def draws(sampler, n, seed=0):
    return jax.vmap(sampler.draw)(random_words(n, sampler.words, seed=seed))


def assert_rate(events, chance):
    """The share of true events is within 4.5 standard errors of `chance`."""
    events = np.asarray(events)
    assert abs(events.mean() - chance) <= 4.5 * np.sqrt(chance * (1 - chance) / events.size)


def random_map(seed, side=9):
    """A connected map with pillars and a door, and no wall around it."""
    rng = np.random.default_rng(seed)
    grid = np.full((side, side), ".")
    grid[1::2, 1::2][rng.random((side // 2, side // 2)) < 0.6] = "#"
    grid[2 * rng.integers(1, side // 2), 3] = "D"
    grid[2 * rng.integers(side // 2), -1] = "G"
    return "\n".join(map("".join, grid))


def assert_same_curves(a, b, rows=slice(None)):
    """Curves `a` equal some rows of `b`, bit for bit."""
    np.testing.assert_array_equal(a.step, b.step)
    b = b.take(rows)
    np.testing.assert_array_equal(a.seed, b.seed)
    np.testing.assert_equal(a.measures, b.measures)


def assert_same_run(a, b):
    assert_same_curves(a.curves, b.curves)
    if a.evaluation or b.evaluation:
        assert_same_curves(a.evaluation, b.evaluation)
    np.testing.assert_equal(a.state, b.state)


def compiled(loop, schedule="nested", wave=None, **extent):
    placement = Placement.choose(schedule=schedule, wave=wave)
    return Runner([loop], Extent.resolve(extent), placement).compile()


def contents(path):
    return {str(f.relative_to(path)): f.read_bytes() for f in path.rglob("*") if f.is_file()}


class Noise:
    """What the runner draws at each step."""

    def __init__(self, loop, seed, steps):
        clock, offsets = Clock(np.uint32(seed), np.uint32(0)), np.arange(steps, dtype=np.int32)

        def table(sampler, stream):
            return jax.vmap(lambda t: sampler.draw(clock.words(stream, t, sampler.words)))(offsets)

        def by_step(tree, axis):
            tree = jax.tree.map(np.asarray, tree)
            return lambda t: jax.tree.map(lambda x: x.take(t, axis).tolist(), tree)

        self.reset = by_step(table(loop.env.reset_noise, RESET), 0)
        self.open = by_step(table(loop.agent.option_noise, OPTION), 0)
        self.step = by_step(loop.noise(clock, np.int32(0), steps), -1)
