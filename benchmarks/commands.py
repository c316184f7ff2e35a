"""Whole commands, from the start of Python to the stored folder."""

import tempfile

import yardstick
from measuring import child, medians, table

CASES = [
    ("command", "paper", 1, 100_000),
    ("command", "paper", 10, 1_500_000),
    ("Python", "paper", 10, 1_500_000),
    ("command", "paper", 10, 15_000_000),
    ("command", "paper", 1000, 100_000),
    ("command", "paper", 10_000, 100_000),
    ("command", "tuned", 10, 1_500_000),
    ("Python", "tuned", 10, 1_500_000),
    ("command", "tuned", 1000, 100_000),
]


def whole_commands() -> str:
    form = "{} | `{}` | {:,} | {:,} | {:.1f} | {:.1f} | {:.2f} | {:,.2f} | {:,.0f}"
    return table(
        "Through | Preset | Seeds | Steps | First time, s | Again, s | C, s | Again over C "
        "| Peak MB",
        [
            form.format(*case, *(one_round(*case) if case[2] > 1000 else medians(one_round, *case)))
            for case in CASES
        ],
    )


def one_round(interface: str, preset: str, seeds: int, steps: int) -> tuple[float, ...]:
    """C, then a new process with an empty compilation cache, and another with a filled one."""
    c = yardstick.run("paper", seeds, steps)["seconds"]
    with tempfile.TemporaryDirectory() as home:
        first, again = (
            child(
                *_arguments(interface, preset, seeds, steps, f"{home}/{name}"),
                cache=f"{home}/cache",
            )
            for name in ("first", "again")
        )
    return first["seconds"], again["seconds"], c, again["seconds"] / c, first["mb"]


def _arguments(interface: str, preset: str, seeds: int, steps: int, out: str) -> list[str]:
    if interface == "Python":
        options = f"preset={preset!r}, seeds={seeds}, steps={steps}, out={out!r}, progress=False"
        return ["-c", f"import hassle_jax; hassle_jax.train({options})"]
    command = f"train hassle --preset {preset} --seeds {seeds} --steps {steps} --no-progress"
    return ["-m", "hassle_jax", *command.split(), "--out", out]
