"""Greedy k-means++ (Arthur and Vassilvitskii, 2007)."""

from __future__ import annotations

import numpy as np

from fastface._core.arrays import Array, Float64


def spread_centres(X: Array, weights: Float64, first: int, uniforms: Float64) -> Array:
    """The numbers of rows that lie far apart: `first`, and one for each row of `uniforms`.

    Each uniform number draws a candidate, with a chance in proportion to its weight (at most 1)
    times its squared distance from the centres so far. The one that leaves the least such cost
    is kept. The compiled twins take `X` in their own precision.
    """
    nearest = np.full(len(X), 1e-10 * float(np.finfo(X.dtype).max))  # keeps the costs finite
    centres, candidates = [], np.array([first])
    for step in range(len(uniforms) + 1):
        with np.errstate(over="ignore"):
            distances = [((X - X[row].astype(float)) ** 2).sum(1) for row in candidates]
        trials = np.minimum(distances, nearest)
        best = (trials * weights).sum(1).argmin()
        centres.append(candidates[best])
        nearest = trials[best]
        if step < len(uniforms):
            costs = np.cumsum(nearest * weights if (nearest * weights).any() else np.ones(len(X)))
            candidates = np.searchsorted(costs[:-1], uniforms[step] * costs[-1], side="right")
    return np.array(centres)
