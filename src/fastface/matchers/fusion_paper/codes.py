"""Code words: points whose distances are the mean genuine distances between conditions (2.1.2)."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fastface._core import Array, Float64


def mean_distances(distances: Float64, first: Array, second: Array, n_conditions: int) -> Float64:
    """(n, n), from genuine pairs' distances and the conditions of their two faces.

    Both orders of a pair count alike. Two conditions that no one has both of get the overall mean.
    """
    cells = first * n_conditions + second
    sums, counts = (
        np.bincount(cells, weights, n_conditions**2).reshape(n_conditions, n_conditions)
        for weights in (distances, None)
    )
    sums, counts = sums + sums.T, counts + counts.T
    means = np.maximum(np.where(counts, sums / np.maximum(counts, 1), distances.mean()), 0)
    np.fill_diagonal(means, 0)
    return means


def code_words(distances: Float64) -> Float64:
    """n points of n - 1 digits with the given (n, n) distances, or the nearest in least squares.

    As in the paper, the first word is zero and each further word uses one more digit.
    """
    from scipy.optimize import least_squares
    from scipy.spatial.distance import pdist

    squares = distances**2
    products = (squares[0, 1:] + squares[1:, :1] - squares[1:, 1:]) / 2  # about the first word
    values, vectors = np.linalg.eigh(products)
    words = np.pad(vectors * np.sqrt(np.maximum(values, 0)), [(1, 0), (0, 0)])
    if values[0] < -1e-9 * values[-1]:  # the paper's equations have no real root
        shape, wanted = words.shape, distances[np.triu_indices(len(words), 1)]

        def misfit(digits: Float64) -> Float64:
            return np.asarray(pdist(digits.reshape(shape)) - wanted)

        fitted = least_squares(misfit, words.ravel(), max_nfev=50)
        words = fitted.x.reshape(shape) - fitted.x[: shape[1]]
    triangle = np.linalg.qr(words[1:].T).R.T
    return np.pad(triangle * np.where(triangle.diagonal() < 0, -1, 1) + 0.0, [(1, 0), (0, 0)])


def joined(tables: Sequence[Float64]) -> Float64:
    """(all conditions, all digits): a face's indicators times this are its factors' digits."""
    from scipy.linalg import block_diag

    return np.asarray(block_diag(*tables), np.float64) if tables else np.zeros((0, 0))
