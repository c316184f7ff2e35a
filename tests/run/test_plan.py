import numpy as np
import pytest

from hassle_jax.run.plan import chunks
from hassle_jax.run.randomness import PAGE


@pytest.mark.parametrize("seed", range(20))
def test_segments_tile_the_run_within_pages_and_intervals(seed):
    rng = np.random.default_rng(seed)
    start = int(rng.choice([0, 2**31 - 500, 2**32 - 500]))
    every, span = int(10 ** rng.uniform(0, 6)), 2 ** int(rng.integers(12, 20))
    steps, at = start + int(rng.integers(1, min(300 * every, 10**6))), start
    for chunk in chunks(steps, every, span, 128, start):
        assert 0 < chunk.steps <= span
        for i, interval in enumerate(chunk.intervals(every)):
            begin, end = (int(chunk.page[i]) * PAGE + int(x[i]) for x in (chunk.begin, chunk.end))
            assert 0 <= chunk.begin[i] < chunk.end[i] <= PAGE
            assert (begin, begin // every, (end - 1) // every) == (at, interval, interval)
            at = end
    assert at == steps
