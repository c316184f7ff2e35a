"""Prints how well HASSLE learns the office, beside the C yardstick."""

import numpy as np
import yardstick

import hassle_jax

print("| Preset | Steps | Seeds | Median | Failed | C median | C failed | Difference |")
print("|---|---|---|---|---|---|---|---|")
for preset, steps in ("paper", 1_500_000), ("tuned", 600_000), ("tuned", 1_500_000):
    run = hassle_jax.train(preset=preset, seeds=200, steps=steps, every=steps // 6, progress=False)
    summary = hassle_jax.summarize(run)
    all_theirs = np.array(yardstick.run(preset, 200, steps)["steps_per_goal"])[:, -1]
    for seeds in 40, 200:
        ours, theirs = np.median(summary.steps_per_goal[:seeds]), all_theirs[:seeds]
        print(
            f"| `{preset}` | {steps:,} | {seeds} | {ours:.1f} "
            f"| {sum(seed < seeds for seed in summary.failed_seeds)} | {np.median(theirs):.1f} "
            f"| {(theirs > 10 * summary.optimum).sum()} | {ours / np.median(theirs) - 1:+.1%} |"
        )
