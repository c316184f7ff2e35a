"""How well HASSLE learns the office, beside the C yardstick."""

import numpy as np
import yardstick
from measuring import table

import hassle_jax


def office() -> str:
    rows = []
    for preset, steps in ("paper", 1_500_000), ("fitted", 600_000), ("fitted", 1_500_000):
        options = {"seeds": 200, "steps": steps, "every": steps // 6, "device": "cpu"}
        summary = hassle_jax.summarize(hassle_jax.train(preset=preset, progress=False, **options))
        all_theirs = np.array(yardstick.run(preset, 200, steps)["steps_per_goal"])[:, -1]
        for seeds in 40, 200:
            ours, theirs = np.median(summary.steps_per_goal[:seeds]), all_theirs[:seeds]
            rows.append(
                f"`{preset}` | {steps:,} | {seeds} | {ours:.1f} "
                f"| {sum(seed < seeds for seed in summary.failed_seeds)} | {np.median(theirs):.1f} "
                f"| {(theirs > 10 * summary.optimum).sum()} | {ours / np.median(theirs) - 1:+.1%}"
            )
    return table(
        "Preset | Steps | Seeds | Median | Failed | C median | C failed | Difference", rows
    )
