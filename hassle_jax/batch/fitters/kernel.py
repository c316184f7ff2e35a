"""Linear programs over Gaussian kernels: little weight, and few broken constraints."""

from typing import Annotated, Literal, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from pydantic import Field
from scipy.optimize import linprog
from scipy.sparse import csc_array
from scipy.spatial.distance import cdist

from envs_jax._config.errors import InputError
from envs_jax._config.settings import Settings
from envs_jax.paths.interface import Options
from hassle_jax.batch.interface import NO_ROW, Batch, Errors, backups, median_size

BLOCK = 128  # support vectors are padded to a multiple, so that exploration is seldom compiled anew
MIN_KERNEL = (
    1e-4  # smaller kernel values count as 0: solvers go wrong on rows of widely unlike sizes
)
MAX_CENTRES = 1_000
WIDTHS = 160, 40, 10, 2.5, 0.6  # that are tried in turn, in squared steps
MAX_MISRANKED = 0.02  # the share of worse actions ranked first, above which the next width is tried


class Kernels(NamedTuple):
    """V(s) = floor + the sum of alpha K(centre, s)."""

    centres: Array  # f32[centres, features]
    alpha: Array  # f32[centres]
    width: Array  # f32[], sigma squared
    floor: Array  # f32[], since alpha >= 0

    def values(self, features: Array) -> Array:
        distances = sum(
            (x[:, None] - y) ** 2 for x, y in zip(features, self.centres.T, strict=True)
        )
        return self.floor + (jnp.exp(-distances / self.width) * self.alpha).sum(axis=1)

    def scores(self, options: Options) -> Array:
        return backups(options, self.values(options.features))


class PairKernels(NamedTuple):
    """The report's h(s, a). X(s, a) is the next state's features, and the reward."""

    kernels: Kernels
    unit: Array  # f32[], the reward that counts as 1 among the features

    def scores(self, options: Options) -> Array:
        return self.kernels.values(jnp.vstack([options.features, options.reward / self.unit]))


class KernelProgram(Settings):
    form: Literal["supervised", "bellman", "advantage", "pairs"] = "advantage"
    width: Annotated[
        float,
        Field(ge=0, le=1e30, description="The kernel's sigma squared. With 0 each fit chooses it."),
    ] = 0
    c: Annotated[float, Field(ge=1e-3, le=1e6, description="The price of slack.")] = 100_000
    epsilon: Annotated[
        float,
        Field(ge=1e-4, le=1e6, description="The margin or tolerance, in units of reward."),
    ] = 0.1
    constraints: Annotated[
        int, Field(ge=1, le=20_000, description="The most constraints. More are sampled.")
    ] = 4_000

    def fit(self, batch: Batch, seed: int) -> Kernels | PairKernels:
        """Wide kernels carry over to more states, but may be too smooth to rank the actions."""
        unit, batch = np.float32(batch.unit), batch.in_units()
        widths = [self.width] if self.width else [x * _step(batch) ** 2 for x in WIDTHS]
        tried = list[tuple[float, Kernels]]()
        for width in widths:
            value_fn = self._fit(batch, seed, width)
            tried.append((0 if self.width else self._misranked(batch, value_fn), value_fn))
            if tried[-1][0] <= MAX_MISRANKED:
                break
        _, value_fn = min(tried, key=lambda x: x[0])
        if self.form == "pairs":
            return PairKernels._make([value_fn, unit])
        return value_fn._replace(alpha=value_fn.alpha * unit, floor=value_fn.floor * unit)

    def _fit(self, batch: Batch, seed: int, width: float) -> Kernels:
        points, x = self._points(batch), self._constraints(batch)
        floor = 0 if self.form == "pairs" else min(np.quantile(batch.value[batch.on_path], 0.05), 0)
        centres = _centres(points[batch.on_path], width)
        x = x.where(np.random.default_rng(seed).permutation(len(x.first)) < self.constraints)

        def kernel(rows: np.ndarray) -> np.ndarray:
            values = np.exp(-cdist(points[rows], centres, "sqeuclidean") / width)
            return values * (values > MIN_KERNEL) * (rows[:, None] >= 0)

        offset = x.offset_above(floor)
        alpha = solve(kernel(x.first) - kernel(x.second), offset, x.one_sided, self.c)
        (used,) = alpha.nonzero()
        padding = 0, BLOCK - len(used) % BLOCK
        support = np.pad(centres[used], [padding, (0, 0)]), np.pad(alpha[used], padding)
        return Kernels._make(map(np.float32, [*support, width, floor]))

    def _points(self, batch: Batch) -> np.ndarray:
        pairs = self.form == "pairs"
        return np.column_stack([batch.features, batch.reward]) if pairs else batch.features

    def _misranked(self, batch: Batch, value_fn: Kernels) -> float:
        """The share of the actions that are known to be worse, and score no less than the best."""
        distances = cdist(self._points(batch), value_fn.centres, "sqeuclidean")
        scores = value_fn.floor + np.exp(-distances / value_fn.width) @ value_fn.alpha
        scores = scores if self.form == "pairs" else batch.reward + scores * ~batch.ends
        worse = batch.gap > 0
        return (scores >= scores[batch.best])[worse].sum() / max(worse.sum(), 1)

    def _constraints(self, batch: Batch) -> Errors:
        if self.form == "supervised":
            x = batch.supervised()
            x = x._replace(one_sided=~x.one_sided)
            below = x._replace(first=x.second, second=x.first, offset=-x.offset)
            x = Errors.join((1, x), (1, below))
            return x._replace(offset=x.offset - self.epsilon)
        if self.form == "bellman":
            return Errors.join((1, batch.bellman()), (1, batch.dominance(self.epsilon)))
        if self.form == "pairs":  # h stands for the whole backup
            q = batch.reward + batch.value
            batch = batch._replace(reward=0 * q, value=q, ends=np.zeros_like(batch.ends))
        return batch.advantage(self.epsilon)


def _step(batch: Batch) -> float:
    """How far an action typically moves the features."""
    moves = (batch.features - batch.features[batch.parent])[batch.parent != NO_ROW]
    return median_size(np.linalg.norm(moves, axis=1)) or 1.0


def _centres(points: np.ndarray, width: float) -> np.ndarray:
    """States on best paths, at most one in each cube. Closer kernels would add nothing."""
    side = 0.8 * width**0.5
    while len(kept := np.unique(points // side, axis=0, return_index=True)[1]) > MAX_CENTRES:
        side *= 1.25
    return points[kept]


def solve(rows: np.ndarray, offset: np.ndarray, one_sided: np.ndarray, c: float) -> np.ndarray:
    """The alpha >= 0 that minimises sum(alpha) + c sum(slack).

    A slack is the size of an error, `rows @ alpha + offset`; if one-sided, of its positive part.
    The dual is solved, since it has only as many constraints as there are centres.
    """
    centres = rows.shape[1]
    if not rows.size:
        return np.zeros(centres)
    bounds = np.column_stack([np.where(one_sided, 0, -c), np.full(len(rows), c)])
    # The simplex method is the quicker unless many of the constraints are equations.
    methods = "highs-ds", "highs-ipm"
    for method in methods if one_sided.all() else methods[::-1]:
        dual = linprog(
            -offset,
            csc_array(-rows.T),
            np.ones(centres),
            bounds=bounds,
            method=method,
            options={"presolve": False},
        )
        if dual.success:
            alpha = np.maximum(-dual.ineqlin.marginals, 0)
            errors = rows @ alpha + offset
            cost = alpha.sum() + c * np.where(one_sided, errors.clip(0), np.abs(errors)).sum()
            # Optimal only if the two programs' values meet.
            if np.isclose(cost, -dual.fun, rtol=1e-4, atol=1e-6 * c * len(rows)):
                return alpha
    raise InputError("The linear program was not solved. Lower fitter.c or fitter.width.")
