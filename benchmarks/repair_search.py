"""Tries five temperatures for the guide and for annealing: `python benchmarks/repair_search.py`.

Its generated projects are neither trained on nor reported.
"""

import numpy as np

import hassle_jax
from envs_jax.scheduling import random_project

PROJECTS = [random_project(seed, jobs) for jobs in (30, 120) for seed in range(1_000, 1_020)]
GRID = 0.1, 0.3, 1, 3, 10

for method in "learned", "annealing":
    for temperature in GRID:
        ratios = [
            hassle_jax.schedule(
                x, method, repairs=repairs, temperature=temperature, progress=False
            ).makespan
            / x.lower_bound
            for x in PROJECTS
            for repairs in (2_000, 20_000)
        ]
        print(f"{method} {temperature}: {np.mean(ratios):.4f} times the lower bound", flush=True)
