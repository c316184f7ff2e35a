"""Turns a test's values into a few results."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from envs_jax.sensing.cases import Column

FEW = 5  # numbers that are each a result of their own
MAX_WORDS = 12  # rarer ones share the last result
NO_RESULT = -1


class Bins(NamedTuple):
    names: list[str]
    cuts: np.ndarray | None  # for numbers: a result holds those up to its cut
    by_word: np.ndarray | None  # for text: the result of each word

    def results(self, values: np.ndarray) -> np.ndarray:
        known, found = ~np.isnan(values), np.full(len(values), NO_RESULT)
        if self.by_word is not None:
            found[known] = self.by_word[values[known].astype(int)]
        elif self.cuts is not None:
            found[known] = np.searchsorted(self.cuts, values[known])
        return found


def most_results(column: Column, bins: int) -> int:
    """In any fit."""
    distinct = len(np.unique(column.values[~np.isnan(column.values)]))
    return min(distinct, MAX_WORDS if column.words else max(bins, FEW))


def fit(column: Column, labels: np.ndarray, bins: int) -> Bins:
    """Numbers are cut where that tells the classes apart, or if nowhere does, into equal parts."""
    known = ~np.isnan(column.values)
    values, place, counts = np.unique(column.values[known], return_inverse=True, return_counts=True)
    if column.words:
        common = np.argsort(-counts, kind="stable")[: MAX_WORDS - (len(values) > MAX_WORDS)]
        words, rest = np.sort(values[common]).astype(int), len(common) < len(values)
        by_word = np.full(len(column.words), len(words) if rest else NO_RESULT)
        by_word[words] = np.arange(len(words))
        return Bins([column.words[i] for i in words] + ["other"] * rest, None, by_word)
    if len(values) <= FEW:
        return Bins([f"{x:.15g}" for x in values], (values[1:] + values[:-1]) / 2, None)
    table = np.zeros((len(values), labels.max() + 1))
    np.add.at(table, (place, labels[known]), 1)
    ends = _mdl_cuts(table, bins) or _equal_cuts(counts, bins)
    cuts = [f"{values[i - 1]:.15g}" for i in ends]
    names = [
        f"up to {cuts[0]}",
        *(f"above {a}, up to {b}" for a, b in pairwise(cuts)),
        f"above {cuts[-1]}",
    ]
    return Bins(names, values[np.array(ends) - 1], None)


def _equal_cuts(counts: np.ndarray, bins: int) -> list[int]:
    below = counts.cumsum()[:-1] / counts.sum()
    return sorted({int(np.abs(below - i / bins).argmin()) + 1 for i in range(1, bins)})


def _mdl_cuts(table: np.ndarray, bins: int) -> list[int]:
    """`table` has the class counts of each value. A cut is the index of the value above it."""
    ends = [0, len(table)]
    while len(ends) <= bins:
        gain, cut = max(_best_cut(table, *span) for span in pairwise(ends))
        if gain <= 0:
            break
        ends = sorted([*ends, cut])
    return ends[1:-1]


def _best_cut(table: np.ndarray, first: int, stop: int) -> tuple[float, int]:
    """The nats that it saves, less those that it takes to state (Fayyad and Irani's rule)."""
    if stop - first < 2:
        return 0, first
    left, whole = table[first : stop - 1].cumsum(axis=0), table[first:stop].sum(axis=0)
    i = int((_nats(left) + _nats(whole - left)).argmin())
    parts, sign = np.array([whole, left[i], whole - left[i]]), np.array([1, -1, -1])
    nats, classes = _nats(parts), (parts > 0).sum(axis=1)
    price = np.log((whole.sum() - 1) * (3.0 ** classes[0] - 2)) - sign @ (
        classes * nats / parts.sum(axis=1)
    )
    return float(sign @ nats - price), first + i + 1


def _nats(counts: np.ndarray) -> np.ndarray:
    return -xlogy(counts, counts / counts.sum(axis=-1, keepdims=True)).sum(axis=-1)
