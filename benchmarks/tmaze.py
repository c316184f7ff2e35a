"""How RL-LSTM does on Bakker's T-maze. A learner without memory earns at most 1.95."""

import numpy as np
from measuring import table

from envs_jax.tmaze import TMaze
from hassle_jax.common.extent import Extent
from hassle_jax.flat.agent import Flat
from hassle_jax.flat.presets import T_MAZE
from hassle_jax.run.loop import Loop
from hassle_jax.run.placement import Placement
from hassle_jax.run.runner import Runner

EXTENT = Extent(seeds=10, first_seed=100, steps=6_000_000, every=100_000)
SOLVED = 3.8


def by_length() -> str:
    rows = []
    for length in 10, 25, 50:
        env = TMaze(length)
        runner = Runner([Loop(env, Flat.build(T_MAZE, env.spec))], EXTENT, Placement.choose("cpu"))
        curves = runner.compile().curves()
        final = curves.mean_return[:, -10:].mean(axis=1)
        first = np.where(curves.mean_return >= SOLVED, curves.step, np.inf).min(axis=1)
        solved = (final >= SOLVED).sum()
        rows.append(f"{length} | {solved} of 10 | {np.median(first):,.0f} | {final.min():.2f}")
    return table("Corridor | Runs solved | Median steps until then | Lowest final return", rows)
