"""Maximum-likelihood training by EM: collect statistics, update, repeat."""

from __future__ import annotations

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from fastface._core import Float64
from fastface.errors import InputError
from fastface.mixture.model import Mixture
from fastface.mixture.seeding import partition
from fastface.mixture.sources import Chunk, Source
from fastface.mixture.statistics import Statistics

log = logging.getLogger(__name__)

_SUDDEN = 100  # a variance that shrinks by this factor in one step loses two of its seven digits


@dataclass(frozen=True)
class Training:
    """A trained mixture, and the mean log-likelihood of the data before each update."""

    mixture: Mixture
    history: tuple[float, ...]
    converged: bool


@dataclass(frozen=True)
class EM:
    """The settings of a training run.

    Attributes:
        max_iter: the most updates.
        tol: stop once the mean log-likelihood changes by less than this.
        variance_floor: no variance falls below this fraction of the data's, in its dimension.
        added_variance: added to every variance, which keeps constant columns finite.
    """

    max_iter: int = 100
    tol: float = 1e-3
    variance_floor: float = 1e-3
    added_variance: float = 1e-6

    def fit(self, source: Source, n_components: int, seed: int = 0) -> Training:
        """Train from a k-means++ start."""
        return self.refine(source, self.start(source, n_components, seed, "k-means++"))

    def start(
        self, source: Source, n_components: int, seed: int, method: str = "kmeans"
    ) -> Mixture:
        """The mixture that fits a first, hard division of the data."""
        centres = partition(source, n_components, method, seed)
        return self.update(self.collect(source, centres, hard=True), centres)

    def refine(
        self,
        source: Source,
        mixture: Mixture,
        previous: float = -np.inf,
        report: Callable[[int, float], object] | None = None,
    ) -> Training:
        """Improve a mixture whose last mean log-likelihood was `previous`."""
        history: list[float] = []
        for iteration in range(1, self.max_iter + 1):
            statistics = self.collect(source, mixture)
            mixture = self.update(statistics, mixture)
            history.append(statistics.log_likelihood / float(statistics.counts.sum()))
            log.debug("EM iteration %d: mean log-likelihood %.6f", iteration, history[-1])
            if report:
                report(iteration, history[-1])
            if abs(history[-1] - previous) < self.tol:
                return Training(mixture, tuple(history), converged=True)
            previous = history[-1]
        return Training(mixture, tuple(history), converged=False)

    def collect(self, source: Source, mixture: Mixture, hard: bool = False) -> Statistics:
        """The E-step: the statistics of all the data.

        When a component shrinks suddenly, as on to a constant, its new spread is lost in the
        rounding of its step and of its old spread. The sums are then taken again, about the new
        means and with no responsibility too small to count.
        """
        sums = source.total(partial(_collect_chunk, mixture, hard, None))
        means, variances = sums.means, sums.variances + self.added_variance
        before = (means - sums.origin) ** 2 + (0 if hard else mixture.variances)
        if not (before > _SUDDEN * variances)[sums.counts > 0].any():
            return sums
        return source.total(partial(_collect_chunk, mixture, hard, means))

    def update(self, statistics: Statistics, previous: Mixture) -> Mixture:
        """The M-step. A component with no data keeps its shape, and a weight too small to count."""
        counts = statistics.counts
        if not counts.any():
            raise InputError("sample_weight must contain at least one weight above zero")
        weights = np.maximum(counts / counts.sum(), 1e-18)
        means, variances = statistics.means, statistics.variances
        if self.variance_floor:
            overall = weights @ (variances + (means - weights @ means) ** 2)
            variances = np.maximum(variances, self.variance_floor * overall)
        variances = np.where(
            counts[:, None] > 0, variances + self.added_variance, previous.variances
        )
        if variances.min() <= 0:
            raise InputError(
                "a component has a variance of zero, an ill-defined empirical covariance: "
                "raise reg_covar, or use fewer components"
            )
        return Mixture(weights, means, variances)


def _collect_chunk(
    mixture: Mixture, hard: bool, origin: Float64 | None, chunk: Chunk
) -> Statistics:
    with chunk.locating_errors():
        return mixture.statistics(chunk.X, chunk.weights, hard=hard, origin=origin)
