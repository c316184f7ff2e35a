"""Builds and runs hassle.c, the plain C program that the benchmarks compare against."""

import atexit
import json
import shutil
import subprocess
import tempfile
import time
from functools import cache
from pathlib import Path

HERE = Path(__file__).parent
MAP = HERE.parent / "envs_jax" / "office" / "office.txt"


@cache
def program() -> Path:
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder)
    path = Path(folder) / "hassle-c"
    subprocess.run(["cc", "-O3", "-march=native", HERE / "hassle.c", "-o", path, "-lm"], check=True)
    return path


def run(preset: str, seeds: int, steps: int) -> dict:
    """The program's report, with its wall time as `seconds`."""
    command, began = [program(), MAP, preset, str(seeds), str(steps)], time.perf_counter()
    report = json.loads(subprocess.check_output(command))
    return report | {"seconds": time.perf_counter() - began}
