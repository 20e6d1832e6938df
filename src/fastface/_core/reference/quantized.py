"""Dot products with vectors that are kept as signed bytes."""

from __future__ import annotations

import numpy as np

from fastface._core.arrays import Array, Float32


def quantized_dot(rows: Array, vectors: Float32) -> Float32:
    """Each row with each of `vectors` (m, dims): (n, m).

    `rows` is (n, dims + 4) int8: a row's values, then the bytes of a float32 that scales them.
    """
    scales = rows[:, -4:].copy().view(np.float32)
    products = np.empty((len(rows), len(vectors)), np.float32)
    for start in range(0, len(rows), 256):
        part = slice(start, start + 256)
        products[part] = rows[part, :-4].astype(np.float64) @ vectors.T * scales[part]
    return products
