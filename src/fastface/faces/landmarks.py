"""Landmarks: the eyes, the nose tip and the mouth corners, left first in an upright face."""

from __future__ import annotations

import cmath
import math
from itertools import combinations
from typing import Any

import numpy as np

from fastface._core import Float64, checks
from fastface.errors import InputError, UnusableFaceError

NAMES = ("left eye", "right eye", "nose", "left mouth corner", "right mouth corner")


def checked(landmarks: Any, height: int, width: int) -> Float64:
    """A read-only (2, 2), (3, 2) or (5, 2) copy of landmarks that a face could have."""
    try:
        points = np.array(checks.real_array(landmarks, "landmarks"), dtype=np.float64)
    except InputError as error:
        raise UnusableFaceError(str(error)) from error
    if points.shape not in ((2, 2), (3, 2), (5, 2)):
        raise UnusableFaceError(
            f"landmarks must be 2, 3 or 5 (x, y) points, but have shape {points.shape}"
        )
    named = list(zip(NAMES, points.tolist(), strict=False))
    for name, (x, y) in named:
        if not math.isfinite(x + y):
            raise UnusableFaceError(f"the {name} is NaN or infinity")
        if not (-0.5 <= x <= width and -0.5 <= y <= height):
            raise UnusableFaceError(
                f"the {name} at ({x:g}, {y:g}) lies off the {width}×{height} image"
            )
    for (name, point), (other_name, other) in combinations(named, 2):
        if math.dist(point, other) < 1:
            raise UnusableFaceError(
                f"the {name} and the {other_name} coincide; landmarks are in pixels"
            )
    across, down = zip(*in_eye_frame(points), strict=True)
    # A head may be at any roll. Eyes in the wrong order put the nose above them.
    swapped = points[0, 0] >= points[1, 0] and min(down[2:], default=0) <= 0
    if swapped or (len(points) == 5 and across[3] >= across[4]):
        raise UnusableFaceError(
            "the landmarks are mirrored: the eye and mouth corner on the image's left come first"
        )
    for name, depth in zip(NAMES[2:], down[2:], strict=False):
        if depth <= 0:
            raise UnusableFaceError(f"the {name} is not below the eyes")
    points.flags.writeable = False
    return points


def eye_axes(points: Float64) -> tuple[complex, complex]:
    """The point between the eyes and the unit direction of the eye line, as x + iy."""
    (left_x, left_y), (right_x, right_y) = points[:2].tolist()
    left, right = complex(left_x, left_y), complex(right_x, right_y)
    return (left + right) / 2, (right - left) / abs(right - left)


def in_eye_frame(points: Float64) -> list[tuple[float, float]]:
    """Each landmark's distance along the eye line and below it, from between the eyes."""
    middle, direction = eye_axes(points)
    turned = [(complex(x, y) - middle) / direction for x, y in points.tolist()]
    return [(point.real, point.imag) for point in turned]


def face_size(points: Float64) -> float:
    """About the distance from the eyes to the mouth, in pixels, however the head is turned."""
    frame = in_eye_frame(points)
    depths = [factor * down for factor, (_, down) in zip((1.7, 1, 1), frame[2:], strict=False)]
    return max([2 * frame[1][0], *depths])


def roll_of(points: Float64) -> float:
    """The eye line's angle in degrees, positive when the head leans clockwise in the image."""
    return math.degrees(cmath.phase(eye_axes(points)[1]))
