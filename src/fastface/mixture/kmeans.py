"""Weighted k-means on the mixture kernels, for rows of about unit variance."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fastface._core import Array, Float32, Float64, kernels, reference

_ITERATIONS, _ITERATIONS_AFTER_MOVE = 30, 4
_MOST_MOVES = 16
_MERGE_CANDIDATES = 256


class _Clusters(NamedTuple):
    centres: Float64
    counts: Float64
    errors: Float64  # each one's sum of squared distances


def kmeans(rows: Float32, weights: Float32, centres: Array) -> Float64:
    """Lloyd's algorithm, and then moves of single centres for as long as they lower the error.

    Lloyd's alone often ends with two centres in one cluster and one centre between two others.
    """
    best = _lloyd(rows, weights, centres.astype(np.float64), _ITERATIONS)
    for _ in range(_MOST_MOVES if len(centres) > 2 else 0):
        if (moved := _moved(rows, weights, best)) is None:
            break
        tried = _lloyd(rows, weights, moved, _ITERATIONS_AFTER_MOVE)
        if tried.errors.sum() >= best.errors.sum():
            break
        best = tried
    return best.centres


def _lloyd(rows: Float32, weights: Float32, centres: Float64, iterations: int) -> _Clusters:
    """EM with hard statistics and round Gaussians, until the centres settle."""
    for _ in range(iterations):
        counts, first, second, _ = _nearest(centres).statistics(rows, weights, True)
        steps = first / np.maximum(counts, 1e-30)[:, None]
        centres = centres + steps
        if np.vdot(steps, steps) <= 1e-4 * len(centres):
            break
    return _Clusters(centres, counts, (second - steps * first).sum(1))


def _moved(rows: Float32, weights: Float32, clusters: _Clusters) -> Float64 | None:
    """The centres with the cheapest pair merged and the widest cluster split, if that may pay."""
    centres, counts, errors = clusters
    widest = int(errors.argmax())
    members = _nearest(centres).best_components(rows)[0] == widest
    if members.sum() < 2:
        return None
    deviations, shares = rows[members] - centres[widest], weights[members]
    axis = deviations[np.einsum("nd,nd->n", deviations, deviations).argmax()]
    for _ in range(6):  # power iteration
        axis = (shares * (deviations @ axis)) @ deviations
        axis /= np.linalg.norm(axis) + 1e-300
    reach = shares @ np.abs(deviations @ axis) / (shares.sum() + 1e-300)

    others = np.delete(np.arange(len(centres)), widest)
    small = others[np.argsort(counts[others])[:_MERGE_CANDIDATES]]
    squares = (centres**2).sum(1)
    costs = squares[small, None] + squares[others] - 2 * centres[small] @ centres[others].T
    costs *= counts[small, None] * counts[others] / (counts[small, None] + counts[others] + 1e-30)
    costs[small[:, None] == others] = np.inf
    row, column = np.unravel_index(costs.argmin(), costs.shape)
    if costs[row, column] >= counts[widest] * reach**2:
        return None
    freed, kept = pair = [small[row], others[column]]
    centres = centres.copy()
    centres[kept] = np.average(centres[pair], axis=0, weights=counts[pair] + 1e-30)
    centres[freed], centres[widest] = centres[widest] + reach * axis, centres[widest] - reach * axis
    return centres


def _nearest(centres: Float64) -> reference.Gaussians:
    return kernels().Gaussians(
        np.full(len(centres), 1 / len(centres)), centres, np.ones_like(centres)
    )
