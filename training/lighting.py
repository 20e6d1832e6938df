"""Hard light on a face: the shading and the cast shadows of a generic head."""

from __future__ import annotations

from functools import cache

import cv2
import numpy as np

from fastface._core import Array, Float32, Float64

# The head's frame has the eyes at y = 0 and the mouth at y = 1.
_LANDMARKS = np.array([(-0.47, 0), (0.47, 0), (0, 0.55), (-0.38, 1), (0.38, 1)])
_PIXELS_PER_UNIT, _LEFT, _TOP, _SIDE = 20, -1.8, -1.5, 72
_FROM_LANDMARKS = np.linalg.pinv(
    np.column_stack([(_LANDMARKS - (_LEFT, _TOP)) * _PIXELS_PER_UNIT, np.ones(5)])
)
_SHAPES = 4
_STEP = 5  # degrees between the lights that are rendered


def shading(
    landmarks: Float64, shape: tuple[int, ...], azimuth: float, elevation: float, head: int
) -> Float32:
    """The light that each pixel gets from a distant lamp, as a share of that from the front.

    The angles are in degrees, and `head` picks one of a few shapes of head.
    """
    rendered = _rendered(round(azimuth / _STEP), round(elevation / _STEP), head % _SHAPES)
    matrix = (_FROM_LANDMARKS @ landmarks).T
    light: Array = cv2.warpAffine(rendered, matrix, shape[::-1], borderMode=cv2.BORDER_REPLICATE)
    return light


@cache
def _rendered(azimuth_steps: int, elevation_steps: int, head: int) -> Float32:
    azimuth, elevation = np.radians([azimuth_steps * _STEP, elevation_steps * _STEP])
    lamp = np.cos(elevation) * np.sin(azimuth), -np.sin(elevation)
    forward = np.cos(elevation) * np.cos(azimuth)
    depth = _depth(head)
    down, across = np.gradient(depth)
    facing = 1 / np.sqrt(1 + across**2 + down**2)
    lit = np.maximum(forward - across * lamp[0] - down * lamp[1], 0) * facing
    for distance in range(2, 30, 2):  # a point is in shadow if the way to the lamp meets the head
        shift = np.array([[1, 0, -distance * lamp[0]], [0, 1, -distance * lamp[1]]])
        ahead = cv2.warpAffine(depth, shift, depth.shape, borderMode=cv2.BORDER_REPLICATE)
        lit[ahead > depth + distance * forward + 0.3] = 0
    ratio: Array = cv2.GaussianBlur(lit / np.maximum(facing, 0.6), (0, 0), 0.9).astype(np.float32)
    return ratio


@cache
def _depth(head: int) -> Float32:
    """An egg with a nose, eye sockets, cheeks and lips, in pixels toward the camera."""
    y, x = np.mgrid[:_SIDE, :_SIDE] / _PIXELS_PER_UNIT + np.reshape((_TOP, _LEFT), (2, 1, 1))
    bulge, nose, sockets, cheeks = np.random.default_rng(head).uniform(
        (0.7, 0.22, 0.08, 0.02), (1.0, 0.38, 0.2, 0.08)
    )

    def bump(across: float, down: float, width: float, height: float) -> Array:
        result: Array = np.exp(-(((abs(x) - across) / width) ** 2) - ((y - down) / height) ** 2)
        return result

    z = bulge * np.sqrt(np.maximum(1 - (x / 1.25) ** 2 - ((y - 0.2) / 2.0) ** 2, 0))
    width = np.interp(y, [0, 0.6], [0.13, 0.22])
    z += nose * np.exp(-((x / width) ** 2)) * np.interp(y, [-0.25, 0.52, 0.72], [0, 1, 0])
    z += cheeks * bump(0.6, 0.45, 0.3, 0.25) - sockets * bump(0.42, 0, 0.3, 0.19)
    z += 0.06 * bump(0, 0.98, 0.35, 0.13) + 0.05 * bump(0, 1.48, 0.3, 0.15)
    depth: Float32 = (z * _PIXELS_PER_UNIT).astype(np.float32)
    return depth
