"""From an unwrapped face to dense, weighted DCT patches, with its left half folded on its right."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fastface._core import Float32, PerKernels, kernels, reference
from fastface.faces.features import zigzag
from fastface.faces.unwrapping import ARCS, HEIGHTS, Unwrapped, normals

PATCH, N_COEFFICIENTS = 8, 20
N_DIMS = N_COEFFICIENTS + 2  # then the distance from the nose, and the height

_FREQUENCIES = zigzag(PATCH, N_COEFFICIENTS + 1)[1:]  # without DC, which is mostly the light
_SPECTRUM = 1.7  # a face's coefficients fall off as this power of their frequency
_SHADOW = 0.02  # of the mean grey: added before the log, so that noise in the dark stays small
_SOFTNESS = 0.55
_OBLIQUITY = 2.4  # a patch counts by this power of the cosine of its angle to the camera

_ARCS, _HEIGHTS = (np.convolve(axis, np.ones(PATCH) / PATCH, "valid") for axis in (ARCS, HEIGHTS))
_XS, _YS = np.abs(_ARCS).astype(np.float32), _HEIGHTS.astype(np.float32)
PATCH_HEIGHTS = np.repeat(_HEIGHTS, len(_ARCS))
_NORMALS = normals(_ARCS)
# Mirroring a patch changes the sign of its odd horizontal frequencies.
_GAINS = np.array(
    [
        [
            (-1 if arc < 0 and v % 2 else 1) * (u * u + v * v) ** (_SPECTRUM / 2)
            for u, v in _FREQUENCIES
        ]
        for arc in _ARCS.tolist()
    ],
    np.float32,
)
_CENTRES = np.s_[PATCH // 2 : PATCH // 2 + len(_YS), PATCH // 2 : PATCH // 2 + len(_XS)]
_MEAN = np.full(len(ARCS) * len(HEIGHTS), 1 / (len(ARCS) * len(HEIGHTS)), np.float32)
_dct: PerKernels[reference.PatchDct] = PerKernels()


class Patches(NamedTuple):
    """(n, N_DIMS) features in row order, and (n,) weights that say how well each patch is seen."""

    features: Float32
    weights: Float32


def patches_of(face: Unwrapped) -> Patches:
    """A patch at every pixel of the log image."""
    pixels = face.pixels
    logs = np.log(pixels + (_SHADOW * float(pixels.ravel().dot(_MEAN)) + 1e-3))
    dct = _dct.get(lambda active: active.PatchDct(PATCH, 1, _FREQUENCIES))
    coefficients = dct.transform(logs).reshape(len(_YS), len(_XS), -1)
    weights = np.empty(coefficients.shape[:2], np.float32)
    weights[:] = np.maximum(_NORMALS @ face.toward, 0) ** _OBLIQUITY
    if face.inside is not None:
        weights *= face.inside[_CENTRES]
    features = kernels().normalize_patches(coefficients, _GAINS, weights, _XS, _YS, _SOFTNESS)
    return Patches(features, weights.ravel())
