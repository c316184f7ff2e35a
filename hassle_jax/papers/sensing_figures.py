"""The figures of `reproduce sensing`."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from hassle_jax.analysis.statistics import mean
from hassle_jax.plots import style

METHODS = {"mdp": "MDP approximation", "even": "Even-MDP", "chain": "Chain of MDPs"}
STYLES = {"mdp": (style.VERMILION, "s"), "even": (style.BLUE, "o"), "chain": (style.GREEN, "x")}


def skier(
    prices: Sequence[float], returns: Mapping[str, np.ndarray], bounds: Mapping[str, Sequence]
) -> Figure:
    """`returns` are f64[episodes, prices]."""
    figure = Figure(figsize=(7, 4.4), layout="constrained")
    axes = figure.subplots()
    for name, (colour, marker) in STYLES.items():
        value, low, high, _ = mean(returns[name])
        axes.plot(prices, value, color=colour, marker=marker, mfc="none", label=METHODS[name])
        axes.fill_between(prices, low, high, color=colour, alpha=0.2, lw=0)
        if name in bounds:
            axes.plot(prices, bounds[name], color=colour, ls=":", label="its upper bound")
    axes.set(xlabel="Price of a look", ylabel="Mean return", title="The skier")
    style.plain_frame(axes)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return figure


def terrains(returns: Mapping[str, np.ndarray], bounds: np.ndarray) -> Figure:
    figure, order = Figure(figsize=(7, 4.4), layout="constrained"), np.argsort(bounds)
    axes = figure.subplots()
    axes.plot(bounds[order], color=style.BLUE, ls=":", label="Even-MDP bound")
    for name, (colour, marker) in STYLES.items():
        axes.plot(returns[name][order], marker, color=colour, mfc="none", label=METHODS[name])
    axes.set(
        xlabel="Terrain, in the order of the bound",
        xticks=[],
        ylabel="Mean return",
        title="Random terrains",
    )
    style.plain_frame(axes)
    figure.legend(loc="outside lower center", ncols=4, frameon=False, fontsize="small")
    return figure


def diagnosis(
    excess: Mapping[str, np.ndarray], shares: Sequence[float], errors: np.ndarray
) -> Figure:
    figure = Figure(figsize=(9, 4), layout="constrained")
    fit, policy = figure.subplots(1, 2)
    fit.plot(shares, errors.T, color=style.BLUE, alpha=0.4, lw=0.8)
    fit.set(
        xlabel="States that are centres",
        ylabel="Largest error in Q",
        title="Fitted to the exact values",
    )
    fit.xaxis.set_major_formatter(PercentFormatter(1))
    for name, label, like in (
        ("greedy", "Greedy value of information", "mdp"),
        ("rbf", "Radial basis, by SARSA(λ)", "even"),
    ):
        policy.plot(
            np.sort(excess[name]), STYLES[like][1], color=STYLES[like][0], mfc="none", label=label
        )
    style.mark_optimum(policy, 0.05, "5%")
    policy.set(
        xlabel="Problems, in order", xticks=[], ylabel="Cost over the exact one", title="Policies"
    )
    policy.legend(frameon=False)
    for axes in fit, policy:
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        style.plain_frame(axes)
    return figure
