"""The DCT of an image's patches (section 2.1)."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fastface._core.arrays import Float32


class PatchDct:
    """The orthonormal DCT-II of square patches, at the given (vertical, horizontal) frequencies."""

    def __init__(self, patch: int, step: int, frequencies: Sequence[tuple[int, int]]) -> None:
        self.patch, self.step = patch, step
        cosines = np.cos(np.pi * np.outer(np.arange(patch), np.arange(patch) + 0.5) / patch)
        cosines /= np.linalg.norm(cosines, axis=1, keepdims=True)
        self.basis = np.array([np.outer(cosines[u], cosines[v]).ravel() for u, v in frequencies])

    def transform(self, image: Float32) -> Float32:
        """(patches in row order, frequencies). A pixel of NaN or past 2 ** 100 raises."""
        if not np.abs(image).max() < 2.0**100:
            raise FloatingPointError("a pixel is not finite, or is too large")
        windows = np.lib.stride_tricks.sliding_window_view(image, (self.patch, self.patch))
        rows = windows[:: self.step, :: self.step]
        parts = [row.reshape(-1, self.patch**2) @ self.basis.T for row in rows]
        coefficients: Float32 = np.concatenate(parts, dtype=np.float32)
        return coefficients
