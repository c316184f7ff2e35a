"""The next die by its value of information, when to stop, and which dice to package."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from envs_jax._config.settings import NonNegative, Settings
from envs_jax.sensing.wafers import ABSENT, PASS
from hassle_jax.sensing.batches import in_batches
from hassle_jax.sensing.wafer.mixture import Mixture, indicators

STOP = -1
BLOCK = 32  # undecided dice that are taken at a time


class Economics(Settings):
    value: NonNegative  # of a good package
    package_cost: NonNegative
    test_cost: NonNegative  # of one die on the wafer


class Advice(NamedTuple):
    die: Array  # i32[], the next to test, or STOP
    package: Array  # bool[dice], if testing stopped now
    voi: Array  # f32[dice], the value of information of testing each, less the cost
    undecided: Array  # i32[], dice that one test might move to the other side


@in_batches(32)
def advise(shared: tuple[Mixture, Economics], known: Array, present: Array) -> Advice:
    """`known` is i8[dice], and ABSENT for the untested ones."""
    (model, e), untested = shared, present & (known == ABSENT)
    belief = jax.nn.softmax(model.log_joint(*indicators(known)))
    gains = jnp.where(untested, belief[:, None] * (e.value * model.chance - e.package_cost), 0)
    now, p_pass = gains.sum(axis=0), belief @ model.chance
    # Whatever one test shows, a class's weight is multiplied by a probability between these.
    least = jnp.minimum(model.chance, 1 - model.chance).min(axis=1, keepdims=True)
    towards = gains * jnp.where(now > 0, 1, -1)
    may_flip = (towards * jnp.where(towards > 0, least, 1 - least)).sum(axis=0) < 0
    candidates = jnp.nonzero(may_flip, size=len(now) + -len(now) % BLOCK, fill_value=len(now))[0]

    def add_block(i: Array, total: Array) -> Array:
        """What testing each die gains by changing the decisions on some others."""
        others = lax.dynamic_slice(candidates, [i * BLOCK], [BLOCK])
        theirs = gains.T.at[others].get(mode="fill", fill_value=0)
        theirs *= jnp.where(theirs.sum(axis=1, keepdims=True) > 0, -1, 1)
        if_pass = theirs @ model.chance
        changes = jnp.maximum(jnp.maximum(if_pass, theirs.sum(axis=1, keepdims=True) - if_pass), 0)
        return total + sum(jnp.where(others[:, None] == jnp.arange(len(now)), 0, changes))

    own = p_pass * jnp.maximum(e.value - e.package_cost, 0) - jnp.maximum(now, 0)
    voi = lax.fori_loop(0, -(-may_flip.sum() // BLOCK), add_block, own) - e.test_cost
    voi = jnp.where(untested, voi, -jnp.inf)
    package = (now > 0) | ((known == PASS) & (e.value > e.package_cost))
    return Advice(jnp.where(voi.max() > 0, voi.argmax(), STOP), package, voi, may_flip.sum())


class Decisions(NamedTuple):
    turn: np.ndarray  # i64[wafers, dice], at which a die was tested, from 1; 0 if it was not
    package: np.ndarray  # bool[wafers, dice]

    def profit(self, results: np.ndarray, e: Economics) -> np.ndarray:
        """f64[wafers]. A package is tested anyway, so a bad one earns nothing."""
        earned = self.package * (e.value * (results == PASS) - e.package_cost)
        return (earned - e.test_cost * (self.turn > 0)).sum(axis=1)


def handle(model: Mixture, e: Economics, results: np.ndarray, most: int | None = None) -> Decisions:
    """Tests each wafer until no test is worth its cost, or `most` are done."""
    known, present = np.full_like(results, ABSENT), results != ABSENT
    done, going = Decisions(np.zeros(results.shape, int), present.copy()), np.arange(len(results))
    for turn in range(1, (results.shape[1] if most is None else most) + 2):
        x = advise((model, e), known[going], present[going])
        done.package[going] = x.package
        # A batch takes as long as its wafer with the most undecided dice, so they are sorted.
        order = np.argsort(x.undecided)
        order = order[x.die[order] != STOP]
        going, die = going[order], x.die[order]
        if not len(going) or turn - 1 == most:
            break
        known[going, die], done.turn[going, die] = results[going, die], turn
    return done
