"""What the benchmarks share: fresh processes, medians and tables."""

import json
import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from importlib.metadata import version
from pathlib import Path
from statistics import median

ROUNDS = 3


class Unavailable(Exception):
    """This machine cannot make the table."""


def child(*arguments, cache: str | None = None, cores: int | None = None, cpu=True) -> dict:
    """Runs Python, by default with an empty compilation cache. Returns its cost and its output."""
    pin = ["taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))]
    with tempfile.TemporaryDirectory() as empty, tempfile.TemporaryFile() as output:
        variables = {"JAX_COMPILATION_CACHE_DIR": cache or empty} | (
            {"JAX_PLATFORMS": "cpu"} if cpu else {}
        )
        began, peak = time.perf_counter(), 0
        process = subprocess.Popen(
            [*pin, sys.executable, *map(str, arguments)], env=os.environ | variables, stdout=output
        )
        while process.poll() is None:  # `ru_maxrss` would include this process's own size
            status = Path(f"/proc/{process.pid}/status").read_text()
            peak = max([peak, *map(int, re.findall(r"VmHWM:\s*(\d+)", status))])
            time.sleep(0.02)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, process.args)
        output.seek(0)
        return {"seconds": time.perf_counter() - began, "mb": peak / 1024, "output": output.read()}


def job(name: str, cores: int | None = None, cpu: bool = True, **options) -> dict:
    """Runs a function of jobs.py in a new process."""
    cost = child(
        Path(__file__).with_name("jobs.py"), name, json.dumps(options), cores=cores, cpu=cpu
    )
    return cost | json.loads(cost["output"].splitlines()[-1])


def medians(measure, *arguments) -> list[float]:
    return [median(x) for x in zip(*(measure(*arguments) for _ in range(ROUNDS)), strict=True)]


def table(header: str, rows: list[str]) -> str:
    """Cells are separated by ` | `."""
    rule = "|" + "---|" * len(header.split(" | "))
    return "\n".join([f"| {header} |", rule, *(f"| {row} |" for row in rows)])


def machine() -> str:
    names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        f"{len(os.sched_getaffinity(0))} cores of {names[0] if names else platform.machine()}; "
        f"Python {platform.python_version()}, JAX {version('jax')}."
    )
