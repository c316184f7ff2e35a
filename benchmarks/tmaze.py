"""Prints how RL-LSTM does on Bakker's T-maze. A learner without memory earns at most 1.95."""

import numpy as np

from envs_jax.tmaze import TMaze
from hassle_jax.flat.agent import Flat
from hassle_jax.flat.presets import T_MAZE
from hassle_jax.run.loop import Loop
from hassle_jax.run.runner import Runner

STEPS, EVERY, SOLVED = 6_000_000, 100_000, 3.8
SEEDS = range(100, 110)

print(
    "| Corridor | Runs solved | Median steps until then | Lowest final return |\n|---|---|---|---|"
)
for length in 10, 25, 50:
    env = TMaze(length)
    curves = Runner(Loop(env, Flat.build(T_MAZE, env.spec)), SEEDS).run(STEPS, EVERY).curves
    final = curves.mean_return[:, -10:].mean(axis=1)
    first = np.where(curves.mean_return >= SOLVED, curves.step, np.inf).min(axis=1)
    solved = (final >= SOLVED).sum()
    print(f"| {length} | {solved} of 10 | {np.median(first):,.0f} | {final.min():.2f} |")
