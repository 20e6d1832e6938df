"""The decision function of an SVM with a Gaussian kernel."""

from __future__ import annotations

import numpy as np

from fastface._core.arrays import Float64


class RadialBasis:
    """A trained SVM: support vectors (m, dims) and their signed coefficients (m,)."""

    def __init__(
        self, support: Float64, coefficients: Float64, gamma: float, intercept: float
    ) -> None:
        self.support, self.coefficients = support, coefficients
        self.gamma, self.intercept = gamma, intercept

    def decide(self, X: Float64) -> Float64:
        """The decision value of each row of a finite, C-contiguous (n, dims) array."""
        decisions = np.empty(len(X))
        rows = max(1, (1 << 18) // self.support.size)
        for start in range(0, len(X), rows):
            squares = ((X[start : start + rows, None, :] - self.support) ** 2).sum(2)
            decisions[start : start + rows] = np.exp(-self.gamma * squares) @ self.coefficients
        return decisions + self.intercept
