"""A small grey view of a camera frame, at any turn and scale."""

from __future__ import annotations

import numpy as np

from fastface._core.arrays import Array, Float64
from fastface._core.reference.greys import WEIGHTS


def sample_window(
    image: Array, matrix: Float64, height: int, width: int, bgr: bool = False, samples: int = 1
) -> Array:
    """A uint8 (height, width) window on a uint8 grey, RGB or RGBA image of any strides.

    The (2, 3) `matrix` takes a pixel's (x, y, 1) to the image, beyond whose edge all is black.
    Each pixel is the mean of a grid of `samples` x `samples` bilinear samples.
    """
    weights = np.array(WEIGHTS[::-1] if bgr else WEIGHTS) / sum(WEIGHTS)
    xs, ys = ((np.arange(side * samples) + 0.5) / samples - 0.5 for side in (width, height))
    x, y = (np.clip(row[0] * xs + row[1] * ys[:, None] + row[2], -2, 2**24) for row in matrix)
    total = np.zeros(x.shape)
    for row in (np.floor(y), np.floor(y) + 1):
        for column in (np.floor(x), np.floor(x) + 1):
            inside = (row >= 0) & (row < image.shape[0]) & (column >= 0) & (column < image.shape[1])
            pixels = image[row[inside].astype(int), column[inside].astype(int)]
            grey = pixels if image.ndim == 2 else pixels[:, :3] @ weights
            total[inside] += grey * ((1 - abs(x - column)) * (1 - abs(y - row)))[inside]
    means = total.reshape(height, samples, width, samples).mean((1, 3))
    window: Array = (means + 0.5).astype(np.uint8)
    return window
