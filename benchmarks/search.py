"""Searches a preset's settings with CMA-ES (needs `pip install cmaes`).

    python benchmarks/search.py AGENT PRESET ENV STEPS GENERATIONS [SEEDS]

For `paper`, only what the paper does not state is searched. Each generation draws new seeds from
1,000 up, so the reported seeds are never seen. The search starts from the preset as it stands. It
prints the mean of its distribution after each generation, and the last one is the result.
"""

import json
import sys

import numpy as np
from cmaes import CMA

import hassle_jax
from hassle_jax.run.config import list_settings

POPULATION = 10

# Each setting is searched on a scale, with a first standard deviation on that scale.
LOG, HORIZON, PLAIN = (
    (np.log, np.exp),
    (lambda x: -np.log1p(-x), lambda y: -np.expm1(-y)),
    (float, float),
)
UNSTATED = {f"gains.{name}": (LOG, 0.7) for name in ("distance", "door", "goal", "heading")} | {
    "low.temperature": (LOG, 0.7),
    "low.heat": (LOG, 0.7),
    "initial_spread": (LOG, 0.7),
    "initial_value": (PLAIN, 1.0),
    "hidden_spread": (LOG, 0.7),
    "hlo_gain": (LOG, 0.7),
    "command_gain": (LOG, 0.7),
    "high.temperature": (LOG, 0.7),
    "capability.temperature": (LOG, 0.7),
    "initial_high": (PLAIN, 1.0),
}
STATED = {"low.alpha": (LOG, 0.7), "low.kappa": (LOG, 0.7), "low.gamma": (HORIZON, 0.5)}
# HASSLE-LSTM's tuned preset starts from HASSLE's, and keeps its input gains.
MEMORY = {
    "high.temperature": (LOG, 0.4),
    "high.heat": (LOG, 0.4),
    "initial_high": (PLAIN, 0.5),
    "lstm.spread": (LOG, 0.4),
    "lstm.forget_bias": (PLAIN, 0.7),
    "high.alpha": (LOG, 0.5),
    "high.kappa": (LOG, 0.5),
    "high.gamma": (HORIZON, 0.4),
    "low.alpha": (LOG, 0.3),
    "low.temperature": (LOG, 0.2),
    "capability.temperature": (LOG, 0.3),
    "capability.alpha_missed": (LOG, 0.4),
}


def search(agent: str, preset: str, env: str, steps: int, generations: int, seeds: int = 2) -> None:
    tuned = MEMORY if agent == "hassle-lstm" else UNSTATED | STATED
    space = {f"agent.{k}": v for k, v in (tuned if preset == "tuned" else UNSTATED).items()}
    start = {s.path: s.value for s in list_settings(agent, preset, {}) if s.path in space}

    def settings(point: np.ndarray) -> dict[str, float]:
        values = {}
        for (path, value), z in zip(start.items(), point, strict=True):
            (to_scale, back), spread = space[path]
            x = float(f"{back(to_scale(value) + spread * z):.{3 if 'gamma' in path else 2}g}")
            values[path] = min(x, 1.0) if "kappa" in path else x
        return values

    def cost(point: np.ndarray, first_seed: int) -> float:
        """The mean log of steps per goal over the second half."""
        run = hassle_jax.train(
            agent,
            env=env,
            preset=preset,
            settings=settings(point),
            seeds=seeds,
            first_seed=first_seed,
            steps=steps,
            every=steps // 6,
            progress=False,
        )
        return float(np.log(run.curves.steps_per_goal[:, 3:]).mean())

    optimizer = CMA(np.zeros(len(start)), 1.0, population_size=POPULATION, seed=0)
    for generation in range(generations):
        points = [optimizer.ask() for _ in range(POPULATION)]
        costs = [cost(point, 1000 + seeds * generation) for point in points]
        optimizer.tell(list(zip(points, costs, strict=True)))
        levels = np.exp(np.percentile(costs, [0, 50])).round().tolist()
        print(
            generation, "best and median", levels, json.dumps(settings(optimizer.mean)), flush=True
        )


if __name__ == "__main__":
    search(sys.argv[1], sys.argv[2], sys.argv[3], *map(int, sys.argv[4:]))
