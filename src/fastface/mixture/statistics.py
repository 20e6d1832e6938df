"""Sufficient statistics: all that an update needs to know of the data."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from fastface._core import Float64, kernels
from fastface.errors import InputError


class Precision(IntEnum):
    """How a kernel computes. Each is slower than the one before, and is right on more data."""

    SINGLE = 0  # float32, about the mixture's centre
    DOUBLE = 1
    SEPARATE = 2  # float64, and a tied covariance shares no work between its components


@dataclass(frozen=True, eq=False)
class Statistics:
    """Sums over samples, weighted by responsibility. Those of one mixture add with `+`.

    The moments are taken about the mixture's means, so that no large squares cancel.

    Attributes:
        counts: (components,), the sum of the responsibilities.
        first: (components, dims), the sum of responsibility × (x − origin).
        second: (components, dims), the sum of responsibility × (x − origin)². For full
            covariances these are outer products, (components, dims, dims), and for a tied one
            their sum, (1, dims, dims).
        log_likelihood: the sum of the samples' log-likelihoods.
        origin: (components, dims), by default the means of the mixture that collected them.
        precision: the lowest in which any of them were collected.
    """

    counts: Float64
    first: Float64
    second: Float64
    log_likelihood: float
    origin: Float64
    precision: Precision = Precision.DOUBLE

    def __add__(self, other: Statistics) -> Statistics:
        if not isinstance(other, Statistics):
            return NotImplemented
        same = other.origin is self.origin or np.array_equal(other.origin, self.origin)
        if not same or other.second.shape != self.second.shape:
            raise InputError("statistics that different mixtures collected cannot be added")
        return Statistics(
            self.counts + other.counts,
            self.first + other.first,
            self.second + other.second,
            self.log_likelihood + other.log_likelihood,
            self.origin,
            min(self.precision, other.precision),
        )

    def __radd__(self, other: int) -> Statistics:
        return self if other == 0 else NotImplemented  # where the built-in `sum` starts

    @property
    def means(self) -> Float64:
        """(components, dims): each component's mean of the data, or the origin if it has none."""
        return self.origin + self.steps

    @property
    def variances(self) -> Float64:
        """(components, dims): each component's variance of the data, or zero if it has none.

        Those of a tied covariance are pooled, (1, dims).
        """
        scatter = self.scatter()
        squares = scatter if scatter.ndim == 2 else scatter.diagonal(0, 1, 2)
        counts = self.counts if len(squares) == len(self.counts) else self.counts.sum(keepdims=True)
        return np.maximum(squares / np.where(counts > 0, counts, 1)[:, None], 0)

    @cached_property
    def steps(self) -> Float64:
        """(components, dims): from the origin to each component's mean of the data."""
        return self.first / np.where(self.counts > 0, self.counts, 1)[:, None]

    def scatter(self) -> Float64:
        """The second moments about the data's own means."""
        squares = self.squares(self.steps, self.counts)
        return np.subtract(self.second, squares, out=squares)

    def squares(self, vectors: Float64, counts: Float64) -> Float64:
        """The second moments of so many samples at one point for each component."""
        scaled: Float64 = vectors * np.sqrt(counts)[:, None]
        if self.second.ndim == 2:
            return scaled * scaled
        if len(self.second) == len(counts):
            return scaled[:, :, None] * scaled[:, None, :]
        return kernels().cross_product(scaled, scaled)[None]
