"""From the pixels around a face to its vector: small networks, and a GMM's Fisher vector."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fastface._core.arrays import Array, Float32, Float64
from fastface._core.reference.blurring import blur
from fastface._core.reference.dct import PatchDct
from fastface._core.reference.gaussians import Gaussians
from fastface._core.reference.patches import normalize_patches
from fastface._core.reference.pixels import log_image, sample_surface
from fastface._core.reference.sequential import Sequential


@dataclass(frozen=True, eq=False)
class Branch:
    """A network, and the (3, n) points at which it reads the standardised log of the image.

    `shadow` times their mean grey is added before the log.
    """

    surface: Float32
    shadow: float
    network: Sequential


@dataclass(frozen=True, eq=False)
class FreeParts:
    """How a grid of pixels of `shape` becomes a Fisher vector.

    Attributes:
        gains, xs, ys, softness: as `normalize_patches` takes them.
        spans: as `Gaussians.statistics` takes them.
        origins: (components, 1 + dims), the root of each weight and then the variances.
        factors: (components, 1 + 2 * dims), by which the moves from the origins are multiplied.
        power: that to which each value is raised, before each component gets unit length.
        mean: (components * (1 + 2 * dims),), which is subtracted last.
    """

    shape: tuple[int, int]
    dct: PatchDct
    gains: Float32
    xs: Float32
    ys: Float32
    softness: float
    world: Gaussians
    spans: Array
    origins: Float32
    factors: Float32
    power: float
    mean: Float32


class Embedder:
    """Sums the branches' outputs, appends the `detail` of the Fisher vector, and rates the result.

    The first branch's network reads the Fisher vector of its pixels, and the others their pixels.
    The sum and the detail get unit length together, of which the detail has `detail_share` in
    squares. `rating` reads them, and the two lengths that they had.
    """

    def __init__(
        self,
        branches: Sequence[Branch],
        parts: FreeParts,
        detail: Sequential,
        detail_share: float,
        rating: Sequential,
    ) -> None:
        self._branches, self._parts, self._rating = list(branches), parts, rating
        self._detail, self._detail_share = detail, detail_share

    def embed(
        self, image: Array, sigma: float, matrices: Float64, visibility: Float32
    ) -> tuple[Float32, float]:
        """The vector with its rating appended, and the deviation of the first branch's pixels.

        Args:
            image: uint8 or float32, with contiguous rows. It is blurred by `sigma`.
            matrices: (branches, 2, 4), from each surface to the image.
            visibility: the weight of each column of patches.
        """
        smooth = blur(image, sigma)
        samples = [
            sample_surface(smooth, matrix, branch.surface)
            for branch, matrix in zip(self._branches, matrices, strict=True)
        ]
        inputs = [
            log_image(pixels, branch.shadow)
            for branch, pixels in zip(self._branches, samples, strict=True)
        ]
        inputs[0] = self._fisher_vector(inputs[0], visibility)
        identity = np.sum(list(map(_run, (each.network for each in self._branches), inputs)), 0)
        detail = _run(self._detail, inputs[0])
        lengths = np.linalg.norm(identity), np.linalg.norm(detail)
        gains = np.sqrt([1 - self._detail_share, self._detail_share]) / np.maximum(lengths, 1e-15)
        vector = np.concatenate([gains[0] * identity, gains[1] * detail])
        rating = _run(self._rating, np.concatenate([vector, lengths]))
        return np.concatenate([vector, rating]).astype(np.float32), float(samples[0].std())

    def _fisher_vector(self, logs: Float32, visibility: Float32) -> Float32:
        parts = self._parts
        weights = np.tile(visibility, (len(parts.ys), 1))
        coefficients = parts.dct.transform(logs.reshape(parts.shape)).reshape(*weights.shape, -1)
        patches = normalize_patches(
            coefficients, parts.gains, weights, parts.xs, parts.ys, parts.softness
        )
        counts, first, second, _ = parts.world.statistics(
            patches, weights.ravel(), False, None, parts.spans
        )
        total = counts.sum() + 1e-30
        shares, roots, variances = counts[:, None] / total, *np.hsplit(parts.origins, [1])
        moves = np.hstack(
            [np.sqrt(shares) - roots, first / total, second / total - shares * variances]
        )
        values = np.sign(moves) * np.abs(moves * parts.factors) ** parts.power
        values /= np.sqrt(len(values) * (values**2).sum(1, keepdims=True) + 1e-30)
        vector: Float32 = (values.ravel() - parts.mean).astype(np.float32)
        return vector


def _run(network: Sequential, values: Array) -> Float32:
    output: Float32 = network.forward(values.reshape(1, *network.shape))[0]
    return output
