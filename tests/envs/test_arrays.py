from functools import reduce

import numpy as np
import pytest
from jax import lax

from envs_jax._xla.arrays import largest_with, smallest


@pytest.fixture(params=["cpu", "accelerator"])
def _either_order(request, monkeypatch):
    """An accelerator may combine the entries in any order, and start anywhere."""
    rng = np.random.default_rng(1)

    def shuffled(entries, initial, combine, axes):
        parts = [initial, *zip(*entries, strict=True)]
        return reduce(combine, (parts[i] for i in rng.permutation(len(parts))))

    if request.param == "accelerator":
        monkeypatch.setattr(lax, "platform_dependent", lambda cpu, default: default())
        monkeypatch.setattr(lax, "reduce", shuffled)


@pytest.mark.usefixtures("_either_order")
def test_a_tie_goes_to_the_first_entry_and_nan_never_wins():
    rows = np.random.default_rng(0).choice(np.float32([0, 1, 2, np.nan]), (30, 8))
    for values in rows:
        first = np.nanargmax(values)
        assert largest_with(values, np.arange(10, 18, dtype=np.int32)) == (
            values[first],
            first,
            10 + first,
        )
        assert smallest(values) == (np.nanmin(values), np.nanargmin(values))


@pytest.mark.usefixtures("_either_order")
def test_nothing_is_chosen_where_nothing_is_offered():
    values = np.float32([-np.inf, np.nan, -np.inf, np.nan])
    for _ in range(5):
        assert largest_with(values, np.arange(10, 14, dtype=np.int32)) == (-np.inf, 0, 0)
