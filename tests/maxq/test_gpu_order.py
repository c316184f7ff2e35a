"""Model-based MAXQ's choices, with reductions in the order that XLA:GPU uses."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from hassle_jax.maxq.sweeping import FREE, Model

WARP, ROOM = 32, 8


def by_shuffles(entries, initial, combine, axes):
    """Each thread of a warp takes in what the one 16, 8, 4, 2 and 1 further on holds."""
    lanes = tuple(
        jnp.append(x, jnp.full(WARP - len(x), first))
        for x, first in zip(entries, initial, strict=True)
    )
    for distance in 16, 8, 4, 2, 1:
        lanes = combine(
            tuple(x[:distance] for x in lanes), tuple(x[distance : 2 * distance] for x in lanes)
        )
    return tuple(x[0] for x in lanes)


def observed(moves):
    """The model after those pairs of a state and the next."""
    hierarchy = type("Hierarchy", (), {"leaves": 1})

    def observe(model, move):
        step = type("Step", (), {"state": move[0], "after": move[1], "terminated": jnp.bool(False)})
        return model.observe(hierarchy, jnp.int32(0), step, jnp.bool(True)), None

    return jax.device_get(lax.scan(observe, Model.init(12, ROOM), moves)[0])


@pytest.mark.parametrize("branch", ["default", "cpu"])
def test_the_lists_fill_from_the_front_as_on_a_cpu(branch, monkeypatch):
    """A backup reads as many slots as are in use. The CPU's code shows that the order matters."""
    moves = np.random.default_rng(0).integers(12, size=(70, 2), dtype=np.int32)
    expected = observed(moves)
    assert (np.diff(np.int8(expected.outcomes == FREE)) >= 0).all()
    monkeypatch.setattr(lax, "platform_dependent", lambda **branches: branches[branch]())
    monkeypatch.setattr(lax, "reduce", by_shuffles)
    same = all(map(np.array_equal, observed(moves), expected))
    assert same == (branch == "default")
