"""Which subpolicy specialises in which transition."""

import numpy as np
from matplotlib.figure import Figure

from hassle_jax.hassle.aravq import GOAL_HLO
from hassle_jax.report.behaviour import Behaviour

COMMON = 0.01  # rarer commands are left out


def specialists(behaviour: Behaviour, row: int, title: str) -> Figure:
    """For each common (start, subgoal) of one seed, each subpolicy's share of the attempts."""
    steps, count = behaviour.steps.of(row), behaviour.run.config.settings["agent.subpolicies"]
    begun = steps.duration == 1
    commands, which = np.unique(
        [steps.start[begun], steps.subgoal[begun]], axis=1, return_inverse=True
    )
    attempts = np.zeros((commands.shape[1], count))
    np.add.at(attempts, (which.ravel(), steps.subpolicy[begun]), 1)
    totals = attempts.sum(axis=1)
    shown = np.flatnonzero(totals >= min(COMMON * totals.sum(), totals.max()))
    shown = shown[np.argsort(attempts[shown].argmax(axis=1), kind="stable")]
    share = attempts[shown] / totals[shown, None]

    figure = Figure(figsize=(7, 1.6 + 0.27 * len(shown)), layout="constrained")
    axes = figure.subplots()
    image = axes.imshow(
        100 * share, cmap="Blues", vmin=0, vmax=100, aspect="auto", interpolation="none"
    )
    for y, x in np.argwhere(share >= 0.05):
        colour = "white" if share[y, x] > 0.6 else "black"
        axes.text(x, y, f"{share[y, x]:.0%}", ha="center", va="center", size=8, color=colour)
    in_rooms = behaviour.hlos[row][behaviour.rooms > 0]
    notes = {GOAL_HLO: " (goal)"} | {int(np.bincount(in_rooms).argmax()): " (rooms)"}
    names = [
        " → ".join(f"{h}{notes.get(h, '')}" for h in pair) for pair in commands.T[shown].tolist()
    ]
    axes.set(xticks=range(count), xlabel="Subpolicy", ylabel="HLO → subgoal")
    axes.set_yticks(range(len(shown)), names)
    right = axes.secondary_yaxis("right")
    right.set_yticks(range(len(shown)), [f"{n:,.0f}" for n in totals[shown]])
    right.set_ylabel("Attempts")
    figure.colorbar(image, label="Share of the attempts (%)")
    figure.suptitle(title, x=0.01, ha="left")
    return figure
