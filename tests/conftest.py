import pytest

import hassle_jax
from helpers import TWO_ROOMS


@pytest.fixture(scope="session")
def map_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("maps") / "rooms.txt"
    path.write_text(TWO_ROOMS)
    return path


@pytest.fixture(scope="session")
def train(map_file):
    """Short runs on a small map. They share one compilation."""

    def train(settings=None, **options):
        settings = {"agent.delta": 3} | (settings or {})
        defaults = {
            "schedule": "nested",
            "map": map_file,
            "seeds": 3,
            "steps": 3000,
            "every": 500,
            "progress": False,
        }
        return hassle_jax.train(settings=settings, **defaults | options)

    return train
