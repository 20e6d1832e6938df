"""The dense algebra of EM's update, on C-contiguous float64 arrays."""

from __future__ import annotations

import numpy as np

from fastface._core.arrays import Float64


def whitening_factors(covariances: Float64) -> Float64:
    """The inverse of each matrix's lower Cholesky factor: (k, dims, dims).

    It raises `FloatingPointError` if one is not positive definite.
    """
    try:
        factors: Float64 = np.tril(np.linalg.inv(np.linalg.cholesky(covariances)))
    except np.linalg.LinAlgError as error:
        raise FloatingPointError("a matrix is not positive definite") from error
    return factors


def cross_product(left: Float64, right: Float64) -> Float64:
    """`left.T @ right`. The compiled twin's rounding does not depend on the number of threads."""
    return left.T @ right
