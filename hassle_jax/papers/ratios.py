"""Learners by maps: how many times the optimum each one takes."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from hassle_jax.analysis import statistics
from hassle_jax.common.results import Run

POOR = 2  # times the optimum
DARKEST = 30


class Ratios:
    """The median over seeds, and the number of seeds above POOR. The longer side runs down."""

    def __init__(self, learners: Mapping[str, Sequence[Run]]) -> None:
        seeds = pd.DataFrame(
            {
                legend: {run.config.label: statistics.over_optimum(run) for run in runs}
                for legend, runs in learners.items()
            }
        )
        seeds = seeds if len(seeds.index) > len(seeds.columns) else seeds.T
        self.medians = seeds.map(np.median)
        self.text = seeds.map(_cell)

    def rows(self) -> list[list[str]]:
        return [["", *self.text.columns], *self.text.reset_index().to_numpy().tolist()]

    def draw(self, title: str) -> Figure:
        rows, columns = self.medians.shape
        figure = Figure(
            figsize=(3.6 + 1.15 * max(columns, 3), 1.5 + 0.3 * rows), layout="constrained"
        )
        axes = figure.subplots()
        axes.imshow(self.medians, cmap="OrRd", norm=LogNorm(1, DARKEST), aspect="auto")
        for (row, column), median in np.ndenumerate(self.medians.to_numpy()):
            colour = "white" if median > 8 else "black"
            axes.text(column, row, self.text.iat[row, column], ha="center", va="center", c=colour)
        axes.set_yticks(range(rows), self.medians.index)
        axes.set_xticks(range(columns), [x.replace(", ", ",\n") for x in self.medians.columns])
        axes.xaxis.tick_top()
        axes.tick_params(length=0, labelsize="small")
        axes.set_xlabel(
            f"Median steps per goal over the optimum (seeds above {POOR} times)", fontsize="small"
        )
        axes.spines[:].set_visible(False)
        figure.suptitle(title, x=0.01, ha="left")
        return figure


def _cell(ratios: np.ndarray) -> str:
    median, poor = np.median(ratios), int((ratios > POOR).sum())
    return (f"{median:.2f}" if median < 10 else f"{median:,.0f}") + f" ({poor})" * (poor > 0)
