"""DCT features of overlapping patches (free-parts paper, section 2.1)."""

from __future__ import annotations

from functools import lru_cache
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from fastface._core import Float32, Kernels, checks, kernels
from fastface._core.reference.dct import PatchDct
from fastface.errors import InputError

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

_LARGEST_PATCH = 1024


def zigzag(patch: int, n_coefficients: int) -> list[tuple[int, int]]:
    """The first (vertical, horizontal) frequencies in JPEG's order."""
    order = (
        (u, total - u)
        for total in range(2 * patch - 1)
        for u in range(max(0, total - patch + 1), min(total, patch - 1) + 1)[:: total % 2 or -1]
    )
    return list(islice(order, n_coefficients))


def dct_features(
    crop: ArrayLike, patch: int = 16, step: int = 4, n_coefficients: int = 35
) -> Float32:
    """The orthonormal DCT-II of each patch of a grey image: (patches, n_coefficients) float32.

    Patches are `patch` pixels square and `step` apart, in row order. Coefficients are in zig-zag
    order, starting from the DC term.
    """
    image = checks.real_array(crop, "crop", 2)
    try:
        transform = _transform(kernels(), patch, step, n_coefficients)
    except TypeError:  # an argument that cannot be cached is no number either
        transform = _transform.__wrapped__(kernels(), patch, step, n_coefficients)
    if min(image.shape) < patch:
        raise InputError(f"crop has shape {image.shape}, too small for a patch of {patch} pixels")
    try:
        if image.dtype.kind == "f" and image.itemsize > 4:
            with np.errstate(over="raise"):
                image = image.astype(np.float32, order="C")
        return transform.transform(np.ascontiguousarray(image, np.float32))
    except FloatingPointError as error:
        checks.require_finite(image, "crop")
        raise InputError("crop has values too large for float32") from error


@lru_cache(maxsize=32, typed=True)
def _transform(active: Kernels, patch: int, step: int, n_coefficients: int) -> PatchDct:
    patch = checks.whole_number(patch, "patch", most=_LARGEST_PATCH)
    step = checks.whole_number(step, "step")
    n_coefficients = checks.whole_number(n_coefficients, "n_coefficients", most=patch * patch)
    return active.PatchDct(patch, step, zigzag(patch, n_coefficients))
