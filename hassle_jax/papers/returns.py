"""Measures and the figure for experiments that go by returns, like those in `measures`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, StrMethodFormatter

from envs_jax.finite import Mdp
from hassle_jax import maxq
from hassle_jax.analysis import statistics
from hassle_jax.analysis.bootstrap import bootstrap
from hassle_jax.analysis.scales import Scale
from hassle_jax.analysis.statistics import CONFIDENCE, Estimate
from hassle_jax.common.results import Run
from hassle_jax.plots import style
from hassle_jax.plots.comparison import Line
from hassle_jax.registry.configs import groups_of, learner_of, loop_of, world_of
from hassle_jax.registry.survey import graph_and_mdp
from hassle_jax.run.states import from_arrays
from hassle_jax.trained.behaviour import Behaviour

RESAMPLES = 1000
POINTS = 100
LINEAR = 10  # returns within this of 0 are drawn to scale, and the others by their logarithm


def times_sooner(run: Behaviour, other: Behaviour, level: float) -> Estimate:
    """The steps that `other`'s mean curve needs to reach `level` and stay, over those of `run`."""
    return _from_crossings([run, other], level, lambda ours, theirs: theirs / ours)


def gain_ratio(*runs: Behaviour, level: float) -> Estimate:
    """`times_sooner` of the first two runs, over that of the last two."""
    return _from_crossings(runs, level, lambda a, b, c, d: (b / a) / (d / c))


def final_return(run: Behaviour) -> Estimate:
    return bootstrap(np.mean, Scale.RETURN.levels(run.run))


def return_above_hierarchy(run: Behaviour) -> Estimate:
    """Over that of the recursively optimal policy."""
    value, low, high, confidence = final_return(run)
    best = maxq.solve(*_problem(run.run)).mean_return or 0
    return Estimate(value - best, low - best, high - best, confidence)


def return_below_optimum(run: Behaviour) -> Estimate:
    value, low, high, confidence = final_return(run)
    best = run.run.facts.optimal_return or 0
    return Estimate(best - value, best - high, best - low, confidence)


def cost_of_hierarchy(run: Behaviour) -> Estimate:
    """The optimal return less the recursively optimal one, both exact."""
    gap = (run.run.facts.optimal_return or 0) - (maxq.solve(*_problem(run.run)).mean_return or 0)
    return _exact(round(gap, 9))


def stored_values(run: Behaviour) -> Estimate:
    return _exact(from_arrays(loop_of(run.run.config), run.run.state).params.table.shape[1] - 1)


def value_error(run: Behaviour) -> Estimate:
    """The median over runs of the largest error of the root's value, over the starting states."""
    exact, start = maxq.solve(*_problem(run.run)).v[:, -1], _problem(run.run)[1].start > 0
    values = np.array([maxq.learned(run.run, seed).v[:, -1] for seed in run.run.config.seed_range])
    return statistics.median(np.abs(values - exact)[:, start].max(axis=1))


def draw(lines: Sequence[Line], title: str) -> Figure:
    figure = Figure(figsize=(9, 5.4), layout="constrained")
    axes, steps = figure.subplots(), max(line.run.config.steps for line in lines)
    for run, legend, colour, dashes in lines:
        spans = statistics.pooled(run.curves, run.config.steps / POINTS)
        band = bootstrap(np.mean, Scale.RETURN.values(spans))
        axes.plot(spans.end, band.value, label=legend, color=colour, ls=dashes, lw=1.3)
        axes.fill_between(spans.end, band.low, band.high, color=colour, alpha=0.12, lw=0)
    if (best := lines[0].run.facts.optimal_return) is not None:
        style.mark_optimum(axes, best, f"optimum, {best:.2f}")
    axes.set_yscale("symlog", linthresh=LINEAR, linscale=2)
    axes.yaxis.set_major_locator(FixedLocator([-1e4, -1e3, -100, -30, -10, -5, 0, 5, 10]))
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.set(
        ylabel=f"Mean return (logarithmic below -{LINEAR})", ylim=(None, max(best or 0, -4) + 1.5)
    )
    style.steps_axis(axes, steps)
    runs = f"Average of {lines[0].run.config.seeds:,} runs, with 95% bootstrap band"
    axes.set_title(runs, loc="left", fontsize="medium")
    figure.legend(loc="outside lower center", ncols=3, frameon=False, handlelength=3)
    figure.suptitle(title, x=0.01, ha="left")
    return figure


def _from_crossings(
    runs: Sequence[Behaviour], level: float, combine: Callable[..., Any]
) -> Estimate:
    """Resamples each run's seeds. NaN stands for a level that was never reached."""
    rng, found = np.random.default_rng(0), []
    for run in runs:
        spans = statistics.pooled(run.run.curves, 1)
        seeds = len(values := Scale.RETURN.values(spans))
        weights = np.vstack(
            [np.ones(seeds), rng.multinomial(seeds, [1 / seeds] * seeds, RESAMPLES)]
        )
        found.append(statistics.first_crossing(spans, weights @ values / seeds >= level))
    with np.errstate(invalid="ignore"):
        value, *samples = combine(*found)
    low, high = np.quantile(samples, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2], method="nearest")
    return Estimate(value, low, high, CONFIDENCE)


def _exact(value: float) -> Estimate:
    return Estimate(np.array(value), np.array(value), np.array(value), 1)


def _problem(run: Run) -> tuple[maxq.TaskGraph, Mdp]:
    return graph_and_mdp(learner_of(run.config), world_of(run.config), groups_of(run.config))
