"""Colour to grey. OpenCV gives the same values, but wakes its threads for a face's few pixels."""

from __future__ import annotations

import numpy as np

from fastface._core.arrays import Array

WEIGHTS = (9798, 19235, 3735)  # of red, green and blue, in 32768ths (ITU-R BT.601)


def to_grey(image: Array, bgr: bool) -> Array:
    """(height, width) uint8, from (height, width, 3) uint8 of any strides."""
    sums = image[:, :, :3] @ np.array(WEIGHTS[::-1] if bgr else WEIGHTS, np.int32)
    grey: Array = ((sums + (1 << 14)) >> 15).astype(np.uint8)
    return grey
