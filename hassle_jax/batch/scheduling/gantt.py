"""A schedule as a Gantt chart, above the use of each resource."""

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from envs_jax.scheduling import Project
from hassle_jax.plots import style

PANELS = 8  # of resources; those with the most work are shown
NUMBERED = 130  # jobs, up to which every bar has its number


def gantt(project: Project, starts: np.ndarray) -> Figure:
    ends, (times, use) = starts + project.durations, project.use(starts)
    load = project.demands / np.maximum(project.capacities, 1)
    shown = np.sort(np.argsort(-(project.durations @ load), kind="stable")[:PANELS])
    heights = [np.clip(0.14 * len(starts), 1.5, 11), *[0.75] * len(shown)]
    figure = Figure(figsize=(10, sum(heights) + 1.1))
    margins = {"top": 1 - 0.45 / figure.get_figheight(), "bottom": 0.55 / figure.get_figheight()}
    layout = {
        "height_ratios": heights,
        "left": 0.09,
        "right": 0.98,
        "hspace": 0.15 / np.mean(heights),
    }
    chart, *panels = figure.subplots(
        len(heights), sharex=True, squeeze=False, gridspec_kw=layout | margins
    )[:, 0]
    colours = np.full(len(starts), "#999999")
    for colour, resource in zip(style.COLOURS, shown, strict=False):
        colours[(load[:, resource] > 0) & (load.argmax(axis=1) == resource)] = colour
    order = np.lexsort((ends, starts))
    row, instant = np.argsort(order), project.durations == 0
    corners = np.array([[starts, starts, ends, ends], row + np.array([[-1], [1], [1], [-1]]) * 0.4])
    chart.add_collection(
        PolyCollection(list(corners.T[~instant]), facecolors=colours[~instant], lw=0)
    )
    chart.plot(starts[instant], row[instant], "D", color="0.3", ms=3, clip_on=False)
    for job in order if len(order) <= NUMBERED else ():
        size = 8 if len(order) <= 70 else 5.5
        chart.text(ends[job], row[job], f"  {job + 1}", va="center_baseline", size=size)
    title = f"{project.name[:60]}: makespan {ends.max():,}, lower bound {project.lower_bound:,}"
    title += f", from {project.release:,}" * (project.release > 0)
    chart.set_title(title, loc="left", parse_math=False)
    chart.set_title(
        "A job has the colour of the resource that it needs most" * bool(panels),
        loc="right",
        size=8,
    )
    first = project.release
    chart.set(
        xlim=(first, first + 1.04 * max(ends.max() - first, 1)),
        ylim=(len(order), -1),
        yticks=[],
        ylabel="Jobs",
    )
    for axes, colour, resource in zip(panels, style.COLOURS, shown, strict=False):
        capacity = project.capacities[resource]
        axes.stairs(use[:-1, resource], times, fill=True, color=colour)
        axes.axhline(capacity, color="0.2", ls="--", lw=0.8)
        axes.set(ylim=(0, 1.1 * max(capacity, 1)), yticks=[0, capacity], ylabel=f"R {resource + 1}")
    hidden = f" ({PANELS} of {use.shape[1]} resources are shown)" * (use.shape[1] > PANELS)
    figure.axes[-1].set_xlabel(f"Time{hidden}")
    chart.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    chart.ticklabel_format(axis="x", useOffset=False)
    for axes in figure.axes:
        style.plain_frame(axes)
    return figure
