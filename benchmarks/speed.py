"""Prints the speed and memory tables of BENCHMARKS.md. Needs Linux, `cc` and an idle machine."""

import os
import platform
import subprocess
import sys
import tempfile
import time
from statistics import median

import jax
import yardstick

import hassle_jax

ROUNDS = 3
SEEDS, STEPS = 10, 1_500_000
LEARNERS = [
    ("hassle", "office", "paper"),
    ("hassle", "office", "tuned"),
    ("hassle-lstm", "office-aliased", "paper"),
    ("hassle-lstm", "office-aliased", "tuned"),
    *((agent, "office", "paper") for agent in ("linear", "linear-hlo", "mlp", "mlp-hlo")),
]


def rates(agent: str, env: str, preset: str) -> tuple[float, ...]:
    """One round: C, then one core, then two."""
    c = yardstick.run("paper", SEEDS, STEPS)["steps_per_second"]
    options = {"env": env, "preset": preset, "seeds": SEEDS, "steps": STEPS, "progress": False}
    one, two = (
        hassle_jax.train(agent, schedule="nested", cores=n, **options).facts.steps_per_second
        for n in (1, 2)
    )
    return one / 1e6, c / 1e6, one / c, two / one


def whole(interface: str, seeds: int, steps: int) -> tuple[float, ...]:
    """One round: C, then a new process that trains, stores and plots the same work."""
    c = yardstick.run("paper", seeds, steps)["seconds"]
    with tempfile.TemporaryDirectory() as out:
        call = f"train(preset='paper', seeds={seeds}, steps={steps}, out={out!r})"
        command = f"train hassle --preset paper --seeds {seeds} --steps {steps}"
        arguments = {
            "command": ["-m", "hassle_jax", *command.split(), "--out", out],
            "Python": ["-c", f"import hassle_jax; hassle_jax.{call}"],
        }[interface]
        began = time.perf_counter()
        child = subprocess.Popen(
            [sys.executable, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        peak = 0
        while child.poll() is None:
            peak = max(peak, peak_megabytes(child.pid))
            time.sleep(0.02)
        seconds = time.perf_counter() - began
        return seconds, c, seconds / c, hassle_jax.load(out).facts.compile_seconds, peak


def peak_megabytes(pid: int) -> int:
    with open(f"/proc/{pid}/status") as status:
        return next((int(line.split()[1]) // 1024 for line in status if "VmHWM" in line), 0)


def medians(measure, *arguments) -> list[float]:
    return [median(x) for x in zip(*(measure(*arguments) for _ in range(ROUNDS)), strict=True)]


print(f"JAX {jax.__version__}, Python {platform.python_version()}, {os.cpu_count()} cores\n")
print(
    "| Learner | Steps/s on one core | C | Ratio to C | Two cores over one |\n|---|---|---|---|---|"
)
for agent, env, preset in LEARNERS:
    row = "| `{}` `{}` | {:.1f}M | {:.1f}M | {:.2f} | {:.2f} |"
    print(row.format(agent, preset, *medians(rates, agent, env, preset)))

print("\n| Through | Seeds | Steps | Seconds | C seconds | Ratio | Compiling | Peak MB |")
print("|---|---|---|---|---|---|---|---|")
for case in [
    ("command", SEEDS, STEPS),
    ("Python", SEEDS, STEPS),
    ("command", 1, 100_000),
    ("command", SEEDS, 10 * STEPS),
    ("command", 1000, 100_000),
]:
    row = "| {} | {:,} | {:,} | {:.1f} | {:.2f} | {:.2f} | {:.1f} s | {:.0f} |"
    print(row.format(*case, *medians(whole, *case)))
