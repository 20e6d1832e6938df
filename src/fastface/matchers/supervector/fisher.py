"""The world model of placed patches, and a face's statistics under it as a Fisher vector."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fastface._core import Array, Float32
from fastface._core.reference.gaussians import BLOCK
from fastface.matchers.interface.embedding import unit_length
from fastface.matchers.storage.encoding import storable
from fastface.matchers.supervector.patches import N_COEFFICIENTS, N_DIMS, PATCH_HEIGHTS, Patches
from fastface.mixture import Mixture

PER_COMPONENT = 1 + 2 * N_DIMS

_REACH = 0.093  # each component's standard deviation in place, in the units of the head
_NEAR = 3.3 * _REACH
_ITERATIONS = 20
_COUNT_GAIN, _VARIANCE_GAIN, _PLACE_GAIN = 0.6, 0.53, 0.67
_POWER = 0.68


@storable
@dataclass(frozen=True, eq=False)
class FisherEncoder:
    """Turns patches into how each component's weight, mean and variance would have to move.

    The components are in order of height, and a patch meets only those near its own.
    """

    world: Mixture

    @classmethod
    def fit(cls, X: Float32, n_components: int, seed: int) -> FisherEncoder:
        """EM with the variance of place held small, so that a component is one part of the face."""
        from fastface.mixture.seeding import partition
        from fastface.mixture.sources import as_source
        from fastface.mixture.training import EM

        # Stretched, place weighs in the first division about as it will afterwards.
        stretch = np.where(np.arange(N_DIMS) < N_COEFFICIENTS, 1, 0.4 / _REACH).astype(np.float32)
        start = partition(as_source(X * stretch), n_components, "k-means++", seed)
        variances = np.broadcast_to(X[:, :N_COEFFICIENTS].var(), start.means.shape)
        world = _placed(Mixture(start.weights, start.means / stretch, variances))
        em, source = EM(), as_source(X)
        for _ in range(_ITERATIONS):
            world = _placed(em.update(em.collect(source, world), world))
        order = np.argsort(world.means[:, -1])
        return cls(Mixture(world.weights[order], world.means[order], world.variances[order]))

    def encode(self, patches: Patches) -> tuple[Float32, float]:
        """A vector of unit length, and the patches' mean log-likelihood."""
        kernel = self.world.kernel()
        counts, first, second, total = kernel.statistics(*patches, False, None, self._spans)
        weight = counts.sum()
        shares = counts[:, None] / weight
        moves = np.concatenate([np.sqrt(shares), first / weight, second / weight], axis=1)
        moves[:, :1] -= self._roots
        moves[:, -N_DIMS:] -= shares * self.world.variances
        values = moves.astype(np.float32) * self._gains
        # The power and each component's own unit length keep any one part from ruling the score.
        values = unit_length(np.copysign(np.abs(values) ** _POWER, values))
        return values.ravel() * len(values) ** -0.5, float(total / weight)

    @cached_property
    def _spans(self) -> Array:
        heights, starts = self.world.means[:, -1], np.arange(0, len(PATCH_HEIGHTS), BLOCK)
        ends = np.minimum(starts + BLOCK, len(PATCH_HEIGHTS)) - 1
        first = np.searchsorted(heights, PATCH_HEIGHTS[starts] - _NEAR).clip(max=len(heights) - 1)
        last = np.searchsorted(heights, PATCH_HEIGHTS[ends] + _NEAR)
        return np.column_stack([first, np.maximum(last, first + 1)]).astype(np.int32)

    @cached_property
    def _roots(self) -> Array:
        return np.sqrt(self.world.weights)[:, None]

    @cached_property
    def _gains(self) -> Float32:
        """The inverse square root of the Fisher information, times each statistic's importance."""
        variances = self.world.variances
        gains = np.where(np.arange(N_DIMS) < N_COEFFICIENTS, 1, _PLACE_GAIN) / self._roots
        moments = gains / np.sqrt(variances), _VARIANCE_GAIN * gains / variances
        return np.column_stack([np.full(len(gains), _COUNT_GAIN), *moments]).astype(np.float32)


def _placed(mixture: Mixture) -> Mixture:
    variances = np.where(np.arange(N_DIMS) < N_COEFFICIENTS, mixture.variances, _REACH**2)
    return Mixture(mixture.weights, mixture.means, variances)
