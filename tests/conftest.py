import gc
import os

import jax
import pytest
from click.testing import CliRunner

import hassle_jax
from hassle_jax.cli.main import main
from helpers import TWO_ROOMS

# Most of the tests' time is JAX's tracing and lowering, which make many objects and source lines.
gc.set_threshold(100_000)
jax.config.update("jax_traceback_in_locations_limit", 0)
os.environ["JAX_TRACEBACK_IN_LOCATIONS_LIMIT"] = "0"  # for child processes


@pytest.fixture(scope="session")
def map_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("maps") / "rooms.txt"
    path.write_text(TWO_ROOMS)
    return path


@pytest.fixture(scope="session")
def train(map_file):
    """Short runs on a small map. They share one compilation."""

    def train(settings=None, **options):
        # None takes a setting out again.
        settings = {"agent.delta": 3} | (settings or {})
        settings = {path: x for path, x in settings.items() if x is not None}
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


@pytest.fixture(scope="session", autouse=True)
def _own_compilation_cache(tmp_path_factory):
    """Workers and child processes share it, and the user's own is left alone."""
    base = tmp_path_factory.getbasetemp()
    path = str((base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "compiled")
    # With a limit on its size, JAX locks the cache.
    for name, value in (
        ("jax_compilation_cache_dir", path),
        ("jax_compilation_cache_max_size", 2**32),
    ):
        os.environ[name.upper()] = str(value)
        jax.config.update(name, value)


@pytest.fixture
def cli(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda command: CliRunner().invoke(main, command, catch_exceptions=False)


@pytest.fixture(scope="session")
def sweep(map_file):
    """Short sweeps on the small map."""

    def sweep(out=None, **keys):
        defaults = {"map": str(map_file), "seeds": 3, "steps": 3000, "every": 500}
        defaults |= {"schedule": "nested", "settings": {"agent.delta": 3}}
        return hassle_jax.sweep(defaults | keys, out=out, progress=False)

    return sweep
