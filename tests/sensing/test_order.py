"""An accelerator scatters in any order."""

import jax
import numpy as np
import pytest
from jax import lax
from scipy import sparse

from envs_jax.sensing import examples, parse_pomdp
from hassle_jax.sensing.comdp import padded, values


@pytest.fixture
def _shuffled(monkeypatch):
    """Each function that is traced from now on scatters in an order of its own."""
    rng = np.random.default_rng(0)

    def segment_sum(terms, groups, count, mode):
        order = rng.permutation(len(groups))
        return jax.ops.segment_sum(terms[order], groups[order], count, mode=mode)

    monkeypatch.setattr(padded, "segment_sum", segment_sum)
    monkeypatch.setattr(lax, "platform_dependent", lambda cpu, default: default())


@pytest.mark.usefixtures("_shuffled")
def test_long_rows_are_added_up_alike_in_any_order():
    rng = np.random.default_rng(1)
    dense = np.float32(rng.normal(size=(400, 100)) * (np.arange(400) % 37 == 0)[:, None])
    matrix, x = padded.Padded.of(sparse.csr_array(dense)), np.float32(rng.normal(size=(100, 2)))
    block = rng.integers(2, size=200)
    block[[0, 37, 22]] = 0, 1, 1

    def products():
        return jax.jit(lambda m, x, block: (m @ x, m.picked(block) @ x))(matrix, x, block)

    first, second = products(), products()
    assert len(matrix.more_rows) > 500
    jax.tree.map(np.testing.assert_array_equal, first, second)
    np.testing.assert_allclose(first[0], dense @ x, atol=1e-4)
    np.testing.assert_allclose(first[1], (dense @ x)[200 * block + np.arange(200)], atol=1e-4)


def test_the_branches_of_a_choice_lie_in_one_run():
    model = parse_pomdp(examples.terrain(5, seed=3))
    with jax.enable_x64(True):
        branches = values._branches(model, values._moves(model))
    cells = np.asarray(branches.choice) * len(model.states) + np.asarray(branches.state)
    assert len(np.unique(cells)) == 1 + np.count_nonzero(np.diff(cells)) < len(cells)
