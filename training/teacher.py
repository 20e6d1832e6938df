"""The teacher: dlib's ResNet (King; public domain), on FairFace's clean colour crops."""

from __future__ import annotations

from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image

from fastface._core import Array, Float32

_SIDE = 150
_WHITENING = 0.25  # the power of its variance by which each principal axis is divided


def describe(folder: Path, files: Array) -> Float32:
    """(files, 128): the mean of the teacher's vectors for each crop and for its mirror image.

    dlib itself cut out FairFace's crops, so they are aligned as its network expects.
    """
    import dlib

    package = find_spec("face_recognition_models")  # importing it needs the retired pkg_resources
    if package is None or package.origin is None:
        raise ImportError("the teacher's weights need the package face_recognition_models")
    weights = Path(package.origin).parent / "models" / "dlib_face_recognition_resnet_model_v1.dat"
    network = dlib.face_recognition_model_v1(str(weights))
    vectors = []
    for file in files:
        with Image.open(folder / file) as image:
            crop = np.asarray(
                image.convert("RGB").resize((_SIDE, _SIDE), Image.Resampling.BILINEAR)
            )
        vectors.append(np.mean(network.compute_face_descriptor([crop, crop[:, ::-1].copy()]), 0))
    return np.array(vectors, np.float32)


def targets_from(vectors: Float32) -> Float32:
    """Centred, partly whitened, and scaled so that each vector's mean square is one.

    Unwhitened, the few axes of sex, age and ancestry would take most of a student's effort.
    """
    centred = vectors - vectors.mean(0)
    variances, axes = np.linalg.eigh(np.cov(centred.T))
    turned = centred @ axes[:, ::-1] * np.maximum(variances[::-1], 1e-9) ** -_WHITENING
    targets: Float32 = (turned / np.sqrt((turned**2).mean(1, keepdims=True))).astype(np.float32)
    return targets
