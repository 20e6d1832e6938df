"""Dot products with vectors that are kept as signed bytes."""

from __future__ import annotations

import numpy as np

from fastface._core.arrays import Array, Float32
from fastface._core.quantized import Quantized


def quantized_dot(rows: Array, vectors: Float32) -> Float32:
    """Each row with each of `vectors` (m, dims): (n, m). `rows` are a `Quantized`'s."""
    products = np.empty((len(rows), len(vectors)), np.float32)
    for start in range(0, len(rows), 256):
        part = slice(start, start + 256)
        products[part] = Quantized(rows[part]).restored().astype(np.float64) @ vectors.T
    return products
