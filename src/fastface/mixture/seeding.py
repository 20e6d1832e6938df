"""Where EM starts: centres from k-means++ and k-means, run on a sample of the data."""

from __future__ import annotations

from functools import partial

import numpy as np

from fastface._core import Array, Float64
from fastface.errors import NotEnoughDataError
from fastface.mixture.kmeans import kmeans
from fastface.mixture.model import Mixture
from fastface.mixture.sampling import draw
from fastface.mixture.sources import Source

METHODS = ("kmeans", "k-means++", "random", "random_from_data")

_LEAST_SAMPLE = 16384
_SAMPLE_PER_COMPONENT = 16


def partition(source: Source, n_components: int, method: str, seed: int) -> Mixture:
    """Equal round Gaussians, whose nearest centres give the data its first division."""
    from sklearn import config_context  # slow to import, and only training needs it
    from sklearn.cluster import kmeans_plusplus

    size = max(_LEAST_SAMPLE, _SAMPLE_PER_COMPONENT * n_components)
    sample = draw(source, size, seed)
    if sample.n_rows < n_components:
        raise NotEnoughDataError(
            f"Expected n_samples >= n_components: {n_components} components need as many samples "
            f"with a weight above zero, but n_samples = {sample.n_rows}"
        )
    centre = np.average(sample.rows, axis=0, weights=sample.weights)
    spread = float(np.mean((sample.rows - centre) ** 2)) or 1.0
    rng = np.random.default_rng([seed, 1])
    luck = sample.weights / rng.exponential(size=len(sample.rows))
    guess = _round_gaussians(sample.rows[np.argsort(-luck)[:n_components]], spread)
    if method == "random_from_data" or n_components == 1:
        return guess
    if method == "random":  # the means of random responsibilities
        shares = rng.random((n_components, len(sample.rows)))
        shares *= sample.weights
        return _round_gaussians(shares @ sample.rows / shares.sum(1, keepdims=True), spread)

    if sample.n_rows > size:
        # A plain sample can miss a small, far cluster. Draw again, favouring rows far from a guess.
        typical = np.average(_distances(guess, 0, sample.rows), weights=sample.weights)
        sample = draw(source, size, seed + 1, partial(_distances, guess, typical + 1e-6))
    rows, weights = (sample.rows - centre) / np.sqrt(spread), sample.weights / sample.weights.max()
    with config_context(assume_finite=True, skip_parameter_validation=True):
        centres, _ = kmeans_plusplus(rows, n_components, sample_weight=weights, random_state=seed)
    if method == "kmeans":
        centres = kmeans(rows.astype(np.float32), weights.astype(np.float32), centres)
    return _round_gaussians(centre + centres * np.sqrt(spread), spread)


def _round_gaussians(centres: Float64, variance: float) -> Mixture:
    weights = np.full(len(centres), 1 / len(centres))
    return Mixture(weights, centres, np.full(centres.shape, variance))


def _distances(centres: Mixture, offset: float, X: Array) -> Array:
    """`offset` plus half the squared standard distance of each row from its nearest centre."""
    peak = np.log(centres.weights[0]) - 0.5 * np.log(2 * np.pi * centres.variances[0]).sum()
    distances: Array = np.maximum(peak - centres.best_components(X)[1], 0) + offset
    return distances
