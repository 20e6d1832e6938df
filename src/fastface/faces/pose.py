"""Head pose, from a scaled orthographic camera fitted to the landmarks and a generic head."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from fastface._core import Float64
from fastface.faces.face import Face
from fastface.faces.landmarks import in_eye_frame

# x right, y down and z toward the camera, in units of the distance from the eyes to the mouth.
GENERIC_HEAD = np.array(
    [(-0.47, 0, 0), (0.47, 0, 0), (0, 0.55, 0.42), (-0.38, 1, 0.06), (0.38, 1, 0.06)]
)
_LEAST_SQUARES = np.linalg.pinv(np.column_stack([GENERIC_HEAD, np.ones(5)]))


@dataclass(frozen=True, eq=False)
class Camera:
    """A point p of the head appears at `scale * rotation[:2] @ p + origin`."""

    rotation: Float64
    scale: float
    origin: Float64

    @classmethod
    def fit(cls, landmarks: Float64) -> Camera:
        """The camera nearest to the affine map that best takes the head to five landmarks."""
        affine = (_LEAST_SQUARES @ landmarks).T
        left, sizes, right = np.linalg.svd(affine[:, :3], full_matrices=False)
        (a, b, c), (d, e, f) = rows = (left @ right).tolist()
        rotation = np.array([*rows, (b * f - c * e, c * d - a * f, a * e - b * d)])
        scale = float(sizes.mean())
        return cls(rotation, scale, landmarks.mean(0) - scale * rotation[:2] @ GENERIC_HEAD.mean(0))

    @property
    def yaw(self) -> float:
        """Degrees, positive when the nose points to the image's right."""
        return math.degrees(math.atan2(-self.rotation[2, 0], self.rotation[2, 2]))


def estimate_yaw(face: Face) -> float:
    """The yaw that the landmarks show. A face without a nose landmark is taken as frontal."""
    points = face.region().landmarks
    if points is None or len(points) == 2:
        return 0.0
    if len(points) == 5:
        return Camera.fit(points).yaw
    across, down = in_eye_frame(points)[2]
    _, nose_down, nose_forward = GENERIC_HEAD[2]
    return math.degrees(math.asin(max(-1, min(1, across / down * nose_down / nose_forward))))


def yaw_of(face: Face) -> float:
    """The face's pose label if it has one, and else the estimate."""
    return estimate_yaw(face) if face.pose is None else face.pose
