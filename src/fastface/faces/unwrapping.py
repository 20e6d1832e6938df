"""The face, unwrapped from an elliptic cylinder on to a grid that does not turn with the head."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from fastface._core import Array, Float32, Float64, kernels
from fastface.faces.alignment import blurred_part
from fastface.faces.pose import Head
from fastface.faces.region import Region

# Lengths are in the units of `Head`. These are the values that verify best, so the nose is deeper
# than that of the head by which the pose is estimated.
HEAD = Head.generic(nose_depth=0.49)
PIXELS_PER_UNIT = 30
SHAPE = (82, 64)
_ABOVE_EYES = 1.2
_RADIUS, _FLATTENING, _FRONT = 1.22, 0.82, 0.2
_RIDGE = 0.08  # of the nose
_AFFINE_SHARE = 0.45  # a freer camera follows the face's own proportions, and also landmark noise
_BLUR = 0.33
_CROP_WIDTH, _CROP_EYE_HEIGHT = 1.8, 0.28  # of a face that was cut out already

ARCS = (np.arange(SHAPE[1]) - (SHAPE[1] - 1) / 2) / PIXELS_PER_UNIT  # each column's, from the nose
HEIGHTS = np.arange(SHAPE[0]) / PIXELS_PER_UNIT - _ABOVE_EYES


class Unwrapped(NamedTuple):
    """Grey `pixels` of `SHAPE`, whether each came from `inside` the image, and the camera's way."""

    pixels: Float32
    inside: Array | None  # None if all did
    toward: tuple[float, float, float]


def nose_profile(x: Array, y: Array, tip: float = 0.55) -> Float64:
    """A ridge that rises from between the eyes to 1 at the nose's tip."""
    ridge: Float64 = np.exp(-((x / 0.24) ** 2)) * np.interp(y, [-0.2, tip, tip + 0.25], [0, 1, 0])
    return ridge


def _surface() -> Float32:
    x, y = _RADIUS * np.sin(ARCS / _RADIUS), HEIGHTS[:, None]
    z = _FRONT + _FLATTENING * _RADIUS * (np.cos(ARCS / _RADIUS) - 1) + _RIDGE * nose_profile(x, y)
    return np.array(np.broadcast_arrays(x, y, z), np.float32).reshape(3, -1)


_SURFACE = _surface()
# Points on the top and bottom edges, whose box in an image is that of the whole surface.
_OUTLINE = np.vstack([_SURFACE.reshape(3, *SHAPE)[:, [0, -1], ::7].reshape(3, -1), np.ones(20)])
_CENTRE = HEAD.points.mean(0)


def normals(arcs: Float64) -> Float64:
    """(arcs, 3): the unit vectors that point out of the cylinder."""
    angles = arcs / _RADIUS
    outward = np.column_stack([_FLATTENING * np.sin(angles), 0 * angles, np.cos(angles)])
    unit: Float64 = outward / np.linalg.norm(outward, axis=1, keepdims=True)
    return unit


def with_landmarks(region: Region) -> tuple[Array, Float64]:
    """The pixels and five landmarks. A cropped face gets those of a typical frontal one."""
    if region.landmarks is not None:
        return region.pixels, region.landmarks
    height, width = region.pixels.shape
    middle = (width - 1) / 2, _CROP_EYE_HEIGHT * height
    return region.pixels, HEAD.points[:, :2] * (width / _CROP_WIDTH) + middle


def unwrap(region: Region) -> Unwrapped:
    """Project the cylinder into the image, and sample it there."""
    pixels, landmarks = with_landmarks(region)
    camera = HEAD.camera(landmarks)
    matrix = camera.affine.copy()
    change = (1 - _AFFINE_SHARE) * (camera.rigid - matrix[:, :3])
    matrix[:, :3] += change
    matrix[:, 3] -= change @ _CENTRE
    xs, ys = (matrix @ _OUTLINE).tolist()
    left, top, right, bottom = min(xs), min(ys), max(xs), max(ys)
    height, width = pixels.shape
    inside = None
    if min(left, top) < -0.5 or right > width or bottom > height:
        points = matrix[:, :3] @ _SURFACE + matrix[:, 3:]
        within = (points >= -0.5) & (points <= [[width], [height]])
        inside = (within[0] & within[1]).reshape(SHAPE)
    blur = _BLUR * math.sqrt(max((camera.scale / PIXELS_PER_UNIT) ** 2 - 1, 0))
    box = min(left, width - 1), min(top, height - 1), max(right, 1), max(bottom, 1)
    part, x, y = blurred_part(pixels, box, blur)
    matrix[:, 3] -= x, y
    grid = kernels().sample_surface(part, matrix, _SURFACE)
    return Unwrapped(grid.reshape(SHAPE), inside, camera.toward)
