"""Wang and Dietterich's regression trees: hyperplanes split, and the leaves are linear."""

from typing import Annotated

import numpy as np
from pydantic import Field

from hassle_jax.batch.fitters.squares import LeastSquares
from hassle_jax.batch.interface import NO_ROW, Batch, Errors
from hassle_jax.batch.oblique import ObliqueTree

RIDGE = 1e-3  # pulls a leaf towards its parent, which settles what the errors leave open
NEWTON_STEPS = 4
NUDGE = 0.01


class Tree(LeastSquares):
    leaves: Annotated[int, Field(ge=1, le=1_024, description="The most leaves.")] = 32
    candidates: Annotated[int, Field(ge=1, le=64, description="Planes tried per split.")] = 6
    smallest: Annotated[int, Field(ge=1, description="The fewest states in a leaf.")] = 20
    oblique: Annotated[bool, Field(description="If false, splits are axis-parallel.")] = True
    linear: Annotated[bool, Field(description="If false, leaves are constant.")] = True

    def fit(self, batch: Batch, seed: int) -> ObliqueTree:
        """Again and again, splits the leaf that bears most of J."""
        rng, errors, rows = np.random.default_rng(seed), self.errors(batch), len(batch.best)
        centre = batch.features.mean(axis=0)
        # The last row is NO_ROW. It is in no leaf, and its value stays 0.
        x = np.pad(np.column_stack([batch.features - centre, np.ones(rows)]), [(0, 1), (0, 0)])
        inputs = x * np.append(np.full(len(centre), self.linear), True)
        leaf, parents = np.append(np.zeros(rows, int), NO_ROW), np.zeros(self.leaves, int)
        planes, leaves = np.zeros((2, self.leaves, x.shape[1]))
        leaves[0] = _least_squares(errors, np.zeros(len(x)), inputs[None, :-1], leaf == 0)[0][0]
        values, closed, new = inputs @ leaves[0], np.zeros(self.leaves, bool), 1
        while new < self.leaves and not closed[:new].all():
            squares = errors.squares(errors.of(values))
            blame = sum(np.bincount(leaf[y] + 1, squares, new + 1)[1:] for y in errors[:2])
            old = int(np.where(closed[:new], -1, blame).argmax())
            inside = leaf == old
            tried, above = self._candidates(batch, x, inside, rng)
            if not len(tried):
                closed[old] = True
                continue
            design = np.dstack([inputs[inside] * side[..., None] for side in (~above, above)])
            changes, losses = _least_squares(errors, values, design, inside)
            best = losses.argmin()
            leaves[[old, new]] = leaves[old] + changes[best].reshape(2, -1)
            values[inside] += design[best] @ changes[best]
            leaf[inside] = np.where(above[best], new, old)
            parents[new], planes[new], new = old, tried[best], new + 1
        for table in planes, leaves:
            table[:, -1] -= table[:, :-1] @ centre
        return ObliqueTree._make(
            [np.int32(parents[1:]), np.float32(planes[1:]), np.float32(leaves)]
        )

    def _candidates(
        self, batch: Batch, x: np.ndarray, inside: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Planes halfway between a state and an inferior successor, and which rows lie above."""
        (inferior,) = np.nonzero(inside[:-1] & ~batch.on_path & (batch.parent != NO_ROW))
        inferior = rng.permutation(inferior)[: 4 * self.candidates]
        states, successors = x[batch.parent[inferior]], x[inferior]
        planes = successors - states
        if not self.oblique:
            planes = np.eye(x.shape[1])[(np.abs(planes) * rng.random(planes.shape)).argmax(axis=1)]
        planes[:, -1] = -(planes[:, :-1] * (states + successors)[:, :-1]).sum(axis=1) / 2
        # On a grid, states lie in the plane itself. Rounding must not decide their side.
        planes[:, -1] += NUDGE * np.square(planes[:, :-1]).sum(axis=1)
        above = planes @ x[inside].T > 0
        fair = np.minimum(above.sum(axis=1), (~above).sum(axis=1)) >= self.smallest
        return planes[fair][: self.candidates], above[fair][: self.candidates]


def _least_squares(
    errors: Errors, values: np.ndarray, design: np.ndarray, inside: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each candidate, the w for which adding `design @ w` to the values inside minimises J.

    Returns the w and the J of each, without the errors that it cannot change.
    """
    errors = errors.where(inside[errors.first] | inside[errors.second])
    row = np.where(inside, inside.cumsum() - 1, -1)
    design = np.pad(design, [(0, 0), (0, 1), (0, 0)])
    slopes = design[:, row[errors.first]] - design[:, row[errors.second]]
    before = errors.of(values)
    ridge, after = RIDGE * np.eye(design.shape[2]), np.tile(before, (len(design), 1))
    best, least = np.zeros((len(design), design.shape[2])), errors.loss(after)
    # Newton's method: each step is least squares over the errors that count at present.
    for _ in range(NEWTON_STEPS if errors.one_sided.any() else 1):
        weighted = (slopes * (errors.weight * errors.counts(after))[..., None]).mT
        curvature = weighted @ slopes
        w = -np.linalg.solve(
            curvature + ridge * (1 + 1e-10 * curvature.max()), weighted @ before[:, None]
        )
        after = before + (slopes @ w)[..., 0]
        better = (loss := errors.loss(after)) < least
        best[better], least[better] = w[better, :, 0], loss[better]
    return best, least
