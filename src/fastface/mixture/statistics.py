"""Sufficient statistics: all that an update needs to know of the data."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from fastface._core import Float64
from fastface.errors import InputError


@dataclass(frozen=True, eq=False)
class Statistics:
    """Sums over samples, weighted by responsibility. Those of one mixture add with `+`.

    The moments are taken about the mixture's means, so that no large squares cancel.

    Attributes:
        counts: (components,), the sum of the responsibilities.
        first: (components, dims), the sum of responsibility × (x − origin).
        second: (components, dims), the sum of responsibility × (x − origin)².
        log_likelihood: the sum of the samples' log-likelihoods.
        origin: (components, dims), by default the means of the mixture that collected them.
    """

    counts: Float64
    first: Float64
    second: Float64
    log_likelihood: float
    origin: Float64

    def __add__(self, other: Statistics) -> Statistics:
        if not isinstance(other, Statistics):
            return NotImplemented
        if other.origin is not self.origin and not np.array_equal(other.origin, self.origin):
            raise InputError("statistics that different mixtures collected cannot be added")
        return Statistics(
            self.counts + other.counts,
            self.first + other.first,
            self.second + other.second,
            self.log_likelihood + other.log_likelihood,
            self.origin,
        )

    def __radd__(self, other: int) -> Statistics:
        return self if other == 0 else NotImplemented  # where the built-in `sum` starts

    @property
    def means(self) -> Float64:
        """(components, dims): each component's mean of the data, or the origin if it has none."""
        return self.origin + self._average(self.first)

    @property
    def variances(self) -> Float64:
        """(components, dims): each component's variance of the data, or zero if it has none."""
        return np.maximum(self._average(self.second) - self._average(self.first) ** 2, 0)

    def _average(self, sums: Float64) -> Float64:
        return sums / np.where(self.counts > 0, self.counts, 1)[:, None]
