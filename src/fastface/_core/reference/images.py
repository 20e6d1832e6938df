"""Resampled and standardised pixels, and the DCT of their patches (section 2.1)."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fastface._core.arrays import Float32, Float64


def standardize(image: Float32) -> float:
    """Give the image zero mean and unit variance, in place. Returns its standard deviation."""
    centred = image - image.mean(dtype=np.float64)
    deviation = float(centred.std())
    image[:] = centred / (deviation or 1)
    return deviation


def sample_surface(image: Float32, matrix: Float64, surface: Float32) -> Float32:
    """The image where a (2, 4) affine map puts (3, n) points: bilinear, with the edge repeated."""
    limits = np.array(image.shape[::-1])[:, None] - 1
    points = np.clip(matrix[:, :3] @ surface + matrix[:, 3:], 0, limits)
    (x, y), (across, down) = points.astype(int), points % 1
    padded = np.pad(image, (0, 1), "edge")
    upper, lower = (
        padded[row, x] * (1 - across) + padded[row, x + 1] * across for row in (y, y + 1)
    )
    values: Float32 = (upper * (1 - down) + lower * down).astype(np.float32)
    return values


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


def normalize_patches(
    coefficients: Float32,
    gains: Float32,
    weights: Float32,
    xs: Float32,
    ys: Float32,
    softness: float,
) -> Float32:
    """Patches of about unit variance, each followed by its x and y: (rows * columns, dims + 2).

    `coefficients` (rows, columns, dims) are first multiplied by `gains` (columns, dims). So that
    flat patches stay flat, `softness` times the mean energy, by `weights` (rows, columns), is
    added to each patch's own.
    """
    scaled = coefficients.astype(np.float64) * gains
    energies = (scaled**2).mean(2)
    floor = softness * (weights * energies).sum() / (weights.sum() + 1e-30) + 1e-30
    parts = [scaled / np.sqrt(energies + floor)[:, :, None], *np.meshgrid(xs, ys)]
    return np.dstack(parts).reshape(energies.size, -1).astype(np.float32)
