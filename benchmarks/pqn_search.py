"""Searches the PQN settings in experiments/ablations.toml. Needs the `bench` extra and 9 minutes.

It uses CMA-ES and the cost of `hassle-jax tune`, on the office, with a new seed in each generation.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from cmaes import CMA

from envs_jax.office import Office
from hassle_jax.papers import peer
from hassle_jax.run.placement import usable_cores

STEPS, POPULATION, GENERATIONS, FIRST_SEED = 1_200_000, 10, 8, 1_000_000
RANGES = {  # on a log scale; 1 - gamma and 1 - lambda stand for those two
    "num_envs": (4, 128),
    "num_steps": (16, 256),
    "num_minibatches": (2, 32),
    "num_epochs": (1, 4),
    "exploration_fraction": (0.05, 0.8),
    "learning_rate": (2e-4, 1e-2),
    "gamma": (0.003, 0.05),
    "td_lambda": (0.02, 0.5),
    "eps_end": (0.002, 0.1),
    "place_scale": (0.005, 0.2),
}


def settings(position: np.ndarray) -> peer.PqnSettings:
    x = {k: a * (b / a) ** u for (k, (a, b)), u in zip(RANGES.items(), position, strict=True)}
    sizes = {k: 2 ** round(np.log2(v)) for k, v in x.items() if k.startswith("num_")}
    return peer.PqnSettings(**x | sizes | {k: 1 - x[k] for k in ("gamma", "td_lambda")})


def cost(position: np.ndarray, seed: int) -> float:
    run = peer.train(Office.build(), settings(position), range(seed, seed + 1), STEPS, 6)
    return float(np.log(run.every / np.maximum(run.goals[0][3:], 1)).mean())


bounds = np.tile([0.0, 1.0], (len(RANGES), 1))
optimizer = CMA(np.full(len(RANGES), 0.5), 0.2, bounds, population_size=POPULATION, seed=0)
with ThreadPoolExecutor(usable_cores()) as pool:
    for seed in range(FIRST_SEED, FIRST_SEED + GENERATIONS):
        positions = [optimizer.ask() for _ in range(POPULATION)]
        costs = list(pool.map(cost, positions, [seed] * POPULATION))
        optimizer.tell(list(zip(positions, costs, strict=True)))
        print("Steps per goal:", np.exp(np.sort(costs)).round().tolist(), flush=True)
for name, value in settings(optimizer.mean):
    print(f"{name} = {value:.4g}")
