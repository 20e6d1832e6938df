"""The part of a photograph that matchers need, at a bounded size."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass

import numpy as np

from fastface._core import Array, Float64
from fastface.faces.landmarks import face_size

_REACH = 2.4  # in face sizes, from the middle of the landmarks: past the edge of every crop
_LEAST_FACE_SIZE = 80  # pixels, which is finer than any crop
_LEAST_CROP_SIDE = 256


@dataclass(frozen=True, eq=False)
class Region:
    """Grey pixels around a face, and its landmarks among them (None for a cropped face)."""

    pixels: Array
    landmarks: Float64 | None

    @classmethod
    def around(cls, image: Array, landmarks: Float64 | None, copy: bool) -> Region:
        """Cut out the face and shrink it by a whole factor. With `copy`, `image` can be freed."""
        if landmarks is None:
            return cls(_shrunk(image, min(image.shape) // _LEAST_CROP_SIDE), None)
        size = face_size(landmarks)
        x, y = (sum(axis) / len(axis) for axis in zip(*landmarks.tolist(), strict=True))
        left, top = max(0, int(x - _REACH * size)), max(0, int(y - _REACH * size))
        pixels = image[top : int(y + _REACH * size) + 2, left : int(x + _REACH * size) + 2]
        factor = max(1, min(int(size // _LEAST_FACE_SIZE), *pixels.shape))
        if factor == 1:
            return cls(pixels.copy() if copy else pixels, landmarks - (left, top))
        return cls(_shrunk(pixels, factor), (landmarks - (left, top) + 0.5) / factor - 0.5)


def _shrunk(pixels: Array, factor: int) -> Array:
    if factor <= 1:
        return pixels
    import cv2

    height, width = pixels.shape[0] // factor, pixels.shape[1] // factor
    whole = pixels[: height * factor, : width * factor]
    return cv2.resize(whole, (width, height), interpolation=cv2.INTER_AREA)


def fingerprint(image: Array) -> int:
    """A 64-bit hash of a grid of pixels: the same for one image under any name or container."""
    height, width = image.shape
    grid = image[:: height // 64 + 1, :: width // 64 + 1]
    grid = grid if grid.dtype == np.uint8 else grid.round().astype(np.uint8)
    digest = hashlib.blake2b(grid.tobytes() + b"%d %d" % (height, width), digest_size=8)
    return int.from_bytes(digest.digest())
