"""Experiments that are not made of training runs. Each module has `run`, which yields `Results`."""

from typing import NamedTuple, SupportsFloat

from matplotlib.figure import Figure

from hassle_jax.analysis.statistics import Estimate


class Results(NamedTuple):
    """One stage of a study."""

    measures: dict[str, Estimate]  # by the names that the claims use
    stem: str  # of the figure's files
    figure: Figure
    table: list[list[str]]  # header first


def certain(value: SupportsFloat) -> Estimate:
    return Estimate._make([value, value, value, 1])
