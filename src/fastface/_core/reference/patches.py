"""Soft normalisation of a grid of patches."""

from __future__ import annotations

import numpy as np

from fastface._core.arrays import Float32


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
