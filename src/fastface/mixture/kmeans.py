"""Weighted k-means on the mixture kernels.

Distances are taken directly, with no centring or scaling, so that an outlier of any size leaves
the other rows' digits alone.
"""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from fastface._core import Array, Float64, Kernels
from fastface._core.reference import gaussians
from fastface.mixture.components import DOUBLE, SINGLE, Components
from fastface.mixture.statistics import Precision

_ITERATIONS, _ITERATIONS_AFTER_MOVE = 30, 4
_SETTLED = 1e-3  # the centres' mean squared step, over the clusters' variance in one dimension
_MOST_MOVES = 16
_MERGE_CANDIDATES = 256


class Centres(Components):
    """Points that score a row by minus its squared distance, and collect the given `moments`."""

    def __init__(self, means: Array, moments: str = "diagonal") -> None:
        self.means, self.moments = means.astype(np.float64), moments
        self._are_single = means.dtype == np.float32

    def __reduce__(self) -> tuple[type, tuple[Array, str]]:
        return Centres, (self.means.astype("f4" if self._are_single else "f8"), self.moments)

    def _build(self, kernels: Kernels, precision: Precision) -> gaussians.Centres:
        return kernels.Centres(self.means)

    @cached_property
    def _least_precision(self) -> Precision:
        return SINGLE if self._are_single else DOUBLE


class _Clusters(NamedTuple):
    centres: Array
    counts: Float64
    errors: Float64  # each one's sum of squared distances


def kmeans(rows: Array, weights: Array, centres: Array) -> Array:
    """Lloyd's algorithm, and then moves of single centres for as long as they lower the error.

    Lloyd's alone often ends with two centres in one cluster and one centre between two others.
    """
    best = _lloyd(rows, weights, centres, _ITERATIONS)
    for _ in range(_MOST_MOVES if len(centres) > 2 else 0):
        if (moved := _moved(rows, weights, best)) is None:
            break
        tried = _lloyd(rows, weights, moved, _ITERATIONS_AFTER_MOVE)
        if tried.errors.sum() >= best.errors.sum():
            break
        best = tried
    return best.centres


def _lloyd(rows: Array, weights: Array, centres: Array, iterations: int) -> _Clusters:
    for _ in range(iterations):
        sums = Centres(centres).statistics(rows, weights, hard=True)
        centres = sums.means.astype(rows.dtype)
        gains = np.einsum("kd,kd->k", sums.steps, sums.first)
        errors = sums.second.sum(1) - gains
        if gains.sum() <= _SETTLED * errors.sum() / rows.shape[1]:
            break
    return _Clusters(centres, sums.counts, errors)


def _moved(rows: Array, weights: Array, clusters: _Clusters) -> Array | None:
    """The centres with the cheapest pair merged and the widest cluster split, if that may pay."""
    centres, counts, errors = clusters
    widest = int(errors.argmax())
    others = np.delete(np.arange(len(centres)), widest)
    small = others[np.argsort(counts[others])[:_MERGE_CANDIDATES]]
    sizes = counts[small, None] * counts[others] / (counts[small, None] + counts[others] + 1e-30)
    with np.errstate(over="ignore"):
        costs = -Centres(centres[others]).log_densities(centres[small]) * (sizes + 1e-30)
    costs[small[:, None] == others] = np.inf
    row, column = np.unravel_index(costs.argmin(), costs.shape)
    if costs[row, column] >= errors[widest]:  # no split can gain more than the whole error
        return None

    members = Centres(centres).best_components(rows)[0] == widest
    offset = _split(rows[members] - centres[widest].astype(np.float64), weights[members])
    if costs[row, column] >= counts[widest] * np.sum(offset**2):
        return None
    freed, kept = pair = [small[row], others[column]]
    centres = centres.copy()
    centres[kept] = np.average(centres[pair], axis=0, weights=counts[pair] + 1e-30)
    centres[freed], centres[widest] = centres[widest] + offset, centres[widest] - offset
    return centres


def _split(deviations: Float64, weights: Array) -> Float64:
    """From a cluster's centre to that of its half along the principal axis."""
    unit = np.abs(deviations).max(initial=0)
    if not unit:
        return np.zeros(deviations.shape[1])
    scaled = deviations / unit
    axis = scaled[np.einsum("nd,nd->n", scaled, scaled).argmax()]
    for _ in range(6):  # power iteration
        axis = np.einsum("n,nd->d", weights * np.einsum("nd,d->n", scaled, axis), scaled)
        axis /= np.sqrt(np.sum(axis**2)) + 1e-300
    reach = np.sum(weights * np.abs(np.einsum("nd,d->n", scaled, axis))) / (weights.sum() + 1e-30)
    offset: Float64 = unit * reach * axis
    return offset
