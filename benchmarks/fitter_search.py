"""Tries four settings for each fitter.

    python benchmarks/fitter_search.py PROBLEM [FITTER]...

Seeds 0 to 3 are used here, and never reported. A setting is judged on unseen starts.
"""

import sys

import numpy as np

import hassle_jax
from hassle_jax.batch.presets import FITTERS

SEEDS = range(4)
LEAVES = 8, 16, 32, 64


def grid(fitter: str) -> list[dict]:
    if fitter.startswith("lp"):
        narrow = fitter in ("lp-supervised", "lp-bellman")  # they fit values, and not just an order
        return [{"width": x} for x in ((10, 20, 40, 80) if narrow else (40, 80, 160, 320))]
    if fitter == "mart":
        return [{"depth": x, "rate": y} for x in (3, 5) for y in (0.1, 0.5)]
    if fitter == "network":
        return [{"hidden": x, "rate": y} for x in (16, 64) for y in (0.01, 0.1)]
    if terms := FITTERS[fitter][1]:
        return [{"leaves": x} | dict.fromkeys(terms, y) for x in (16, 64) for y in (1, 30)]
    return [{"leaves": x} for x in LEAVES]


def held_out(problem: str, fitter: str, changes: dict, seed: int) -> float:
    settings = {f"fitter.{name}": value for name, value in changes.items()}
    done = hassle_jax.fit_values(problem, fitter, settings=settings, seed=seed, progress=False)
    return np.delete(done.returns, done.starts).mean()


problem, *fitters = sys.argv[1:]
for fitter in fitters or FITTERS:
    returns = [
        np.mean([held_out(problem, fitter, x, seed) for seed in SEEDS]) for x in grid(fitter)
    ]
    print(f'"{fitter}": {grid(fitter)[np.argmax(returns)]},  # {np.round(returns, 1)}', flush=True)
