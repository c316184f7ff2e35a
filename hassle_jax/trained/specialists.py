"""Which subpolicy specialises in which transition."""

import textwrap

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from hassle_jax.learning.aravq import GOAL_HLO
from hassle_jax.trained.behaviour import Behaviour

COMMON = 0.01  # rarer commands are left out
FEWEST = 5  # that are shown, however rare


def specialists(behaviour: Behaviour, row: int, title: str) -> Figure:
    """Draws the seed in one row of a run in the office."""
    steps, count = behaviour.steps.of(row), behaviour.run.config.settings["agent.subpolicies"]
    made = pd.DataFrame(
        {"hlo": steps.start, "subgoal": steps.subgoal, "subpolicy": steps.subpolicy}
    )
    rooms = int(np.bincount(behaviour.hlos[row][behaviour.rooms > 0]).argmax())
    return draw(made[steps.duration == 1], count, title, {rooms: " (rooms)"})


def table(made: pd.DataFrame) -> pd.DataFrame:
    """From attempts, one row per command, commonest first. Its specialist is the most chosen."""
    by_command = made.groupby(["hlo", "subgoal"])
    rows = by_command.agg(
        attempts=("steps", "size"),
        reached=("reached", "mean"),
        steps=("steps", "mean"),
        specialist=("subpolicy", lambda x: x.mode()[0]),
        share=("subpolicy", lambda x: x.value_counts(normalize=True).max()),
    )
    return rows.sort_values("attempts", ascending=False, kind="stable").reset_index()


def draw(made: pd.DataFrame, count: int, title: str, notes: dict[int, str] | None = None) -> Figure:
    """For each common (start, subgoal), each subpolicy's share of the attempts."""
    crossed = pd.crosstab([made.hlo, made.subgoal], made.subpolicy)
    attempts = crossed.reindex(columns=range(count), fill_value=0).to_numpy()
    totals = attempts.sum(axis=1)
    shown = np.flatnonzero(totals >= min(COMMON * totals.sum(), np.sort(totals)[-FEWEST:][0]))
    shown = shown[np.argsort(attempts[shown].argmax(axis=1), kind="stable")]
    share = attempts[shown] / totals[shown, None]

    figure = Figure(figsize=(7, 1.6 + 0.27 * len(shown)), dpi=150, layout="constrained")
    axes = figure.subplots()
    image = axes.imshow(
        100 * share, cmap="Blues", vmin=0, vmax=100, aspect="auto", interpolation="none"
    )
    for y, x in np.argwhere(share >= 0.05):
        colour = "white" if share[y, x] > 0.6 else "black"
        axes.text(x, y, f"{share[y, x]:.0%}", ha="center", va="center", size=8, color=colour)
    notes = {GOAL_HLO: " (goal)"} | (notes or {})
    names = [" → ".join(f"{h}{notes.get(h, '')}" for h in pair) for pair in crossed.index[shown]]
    axes.set(xticks=range(count), xlabel="Subpolicy", ylabel="HLO → subgoal")
    axes.set_yticks(range(len(shown)), names)
    right = axes.secondary_yaxis("right")
    right.set_yticks(range(len(shown)), [f"{n:,.0f}" for n in totals[shown]])
    right.set_ylabel("Attempts")
    figure.colorbar(image, label="Share of the attempts (%)")
    figure.suptitle(textwrap.fill(title, 80), x=0.01, ha="left", parse_math=False)
    return figure
