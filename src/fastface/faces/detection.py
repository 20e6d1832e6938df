"""Find faces and their landmarks with OpenCV's YuNet.

A scan of the whole image proposes faces. Each is then looked at again at one fixed size, so that
its landmarks are equally good in a thumbnail and in a 48-megapixel photograph.
"""

from __future__ import annotations

import threading
from collections import defaultdict
from pathlib import Path
from typing import Any, cast

import cv2
import numpy as np

from fastface._core import Array, Float64
from fastface.errors import DetectorError, ManyFacesError, NoFaceError, UnusableFaceError
from fastface.faces import landmarks
from fastface.faces.detector_model import model_path, read_model
from fastface.faces.found import Detection
from fastface.faces.image import Pixels

_SCAN_SIDE = 448  # finds faces from a twentieth of the image's longer side to all of it
_FINE_SCAN_SIDE = 1600
_MOST_ENLARGEMENT = 2
_CLOSE_SIDE, _CLOSE_FACE = 192, 112
_PROPOSAL, _CONFIDENCE = 0.5, 0.7

# A detector serves one thread at a time, and is slow to change its input's size.
_idle: defaultdict[tuple[Path, bool], list[cv2.FaceDetectorYN]] = defaultdict(list)
_creating = threading.Lock()


def find_one_face(image: Pixels, largest: bool, smallest: float | None = None) -> Detection:
    """The only face, or the largest."""
    found = find_faces(image, smallest)
    if not found:
        raise NoFaceError("no face was found")
    if len(found) > 1 and not largest:
        raise ManyFacesError(
            f'{len(found)} faces were found; choose one with face="largest" (--face largest)'
        )
    return found[0]


def find_faces(pixels: Pixels, smallest: float | None, thorough: bool = False) -> list[Detection]:
    """Each face, largest first.

    Small faces in a large image are sought only if there are no others, unless `thorough`.
    """
    image = pixels.grey()
    if image.dtype != np.uint8:
        image = cv2.convertScaleAbs(image, alpha=255 / max(float(image.max()), 1))
    longest = max(image.shape)
    scales = [min(side / longest, _MOST_ENLARGEMENT) for side in (_SCAN_SIDE, _FINE_SCAN_SIDE)]
    found: list[Float64] = []
    for scale in dict.fromkeys(scales):
        for proposal in _scan(image, scale):
            if not any(_overlap(proposal, known) for known in found):
                confirmed = _look_closely(image, proposal)
                if confirmed is not None and not any(_overlap(confirmed, k) for k in found):
                    found.append(confirmed)
        if found and not thorough:
            break
    found.sort(key=lambda face: -np.prod(face[1] - face[0]))
    return [
        Detection(points, (*face[0].tolist(), *(face[1] - face[0]).tolist()), _CONFIDENCE)
        for face in found
        if (points := _plausible(face[2:], image)) is not None
        and face[1, 1] - face[0, 1] >= (smallest or 0)
    ]


def _scan(image: Array, scale: float) -> list[Float64]:
    """Faces as (7, 2) points in the image: two corners of the box, then the landmarks."""
    small, factors = _resized(image, scale)
    margin = 16  # a face that fills the frame is missed without one
    bottom, right = (margin + -(side + 2 * margin) % 32 for side in small.shape)
    framed = cv2.copyMakeBorder(small, margin, bottom, margin, right, cv2.BORDER_CONSTANT, value=0)
    return [(face - margin + 0.5) / factors - 0.5 for face, _ in _run(framed, close=False)]


def _look_closely(image: Array, proposal: Float64) -> Float64 | None:
    scale = _CLOSE_FACE / max(float((proposal[1] - proposal[0]).max()), 1)
    middle, reach = proposal[:2].mean(0), _CLOSE_SIDE / scale / 2
    corner = np.maximum(middle - reach, 0).astype(int)
    right, bottom = (middle + reach + 1).astype(int)
    part = image[corner[1] : max(bottom, 0), corner[0] : max(right, 0)]
    if not part.size:
        return None
    part, factors = _resized(part, scale)
    shift = np.round(_CLOSE_SIDE / 2 - (middle - corner) * factors)
    matrix = np.column_stack([np.eye(2), shift])
    view = cv2.warpAffine(part, matrix, (_CLOSE_SIDE, _CLOSE_SIDE), flags=cv2.INTER_NEAREST)
    for face, confidence in _run(view, close=True):
        placed: Float64 = (face - shift + 0.5) / factors - 0.5 + corner
        if confidence >= _CONFIDENCE and _overlap(placed, proposal):
            return placed
    return None


def _resized(image: Array, scale: float) -> tuple[Array, Float64]:
    """The image at about that scale, and the exact (x, y) factors."""
    original = np.array(image.shape[::-1], dtype=np.float64)
    while scale <= 0.5 and min(image.shape) >= 2:  # halving is OpenCV's fastest way to average
        height, width = image.shape[0] // 2, image.shape[1] // 2
        original *= (2 * width / image.shape[1], 2 * height / image.shape[0])
        even = image[: 2 * height, : 2 * width]
        image, scale = cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA), 2 * scale
    size = [max(1, round(side * scale)) for side in image.shape[::-1]]
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    return cv2.resize(image, size, interpolation=method), size / original


def _run(image: Array, close: bool) -> list[tuple[Float64, float]]:
    """The network's faces with their confidences, most confident first."""
    path = model_path()
    idle = _idle[path, close]
    try:
        try:
            detector = idle.pop()
        except IndexError:
            detector = _new_detector()
        detector.setInputSize(image.shape[::-1])
        _, rows = detector.detect(cv2.cvtColor(image, cv2.COLOR_GRAY2BGR))
    except cv2.error as error:
        raise DetectorError(f"OpenCV cannot run {path} as a YuNet model: {error.err}") from error
    idle.append(detector)
    faces = []
    for row in () if rows is None else rows.astype(np.float64):
        row[2:4] += row[:2]
        faces.append((row[:14].reshape(7, 2), float(row[14])))
    return faces


def _new_detector() -> cv2.FaceDetectorYN:
    logs = cast(Any, cv2.utils).logging if hasattr(cv2.utils, "logging") else cv2
    with _creating:  # one download, and one change of OpenCV's log level at a time
        model, no_config = np.frombuffer(read_model(), np.uint8), np.empty(0, np.uint8)
        level = logs.setLogLevel(2)  # errors only: OpenCV 5 prints a needless warning here
        try:
            return cv2.FaceDetectorYN.create("onnx", model, no_config, (32, 32), _PROPOSAL)
        finally:
            logs.setLogLevel(level)


def _overlap(face: Float64, other: Float64) -> bool:
    """Do the boxes share most of the smaller one?"""
    shared = np.maximum(np.minimum(face[1], other[1]) - np.maximum(face[0], other[0]), 0).prod()
    return bool(shared > 0.5 * min((face[1] - face[0]).prod(), (other[1] - other[0]).prod()))


def _plausible(points: Float64, image: Array) -> Float64 | None:
    try:
        return landmarks.checked(points, *image.shape)
    except UnusableFaceError:
        return None
