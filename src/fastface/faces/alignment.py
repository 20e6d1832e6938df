"""The crops that the two papers define. Each is float32, with zero mean and unit variance."""

from __future__ import annotations

import math

import numpy as np

from fastface._core import Array, Float32, Float64, kernels
from fastface.faces.face import Face
from fastface.faces.landmarks import NAMES, eye_axes, in_eye_frame

MOUTHLESS_SHAPE = (115, 98)
_MOUTHLESS_EYE_ROW, _EYES_TO_NOSE = 62, 36

EYE_ALIGNED_SHAPE = (56, 46)
_ALIGNED_EYE_ROW, _BETWEEN_EYES = 18, 22

_LEAST_CONTRAST = 0.25  # standard deviation, in grey levels of 255


def mouthless_crop(face: Face, centred: bool = False) -> Float32:
    """The free-parts paper's 115×98 crop (section 5), scaled by the eye-to-nose distance.

    The paper centres it between the eyes, which on a turned face lets in the background. Unless
    `centred`, the centre moves away from the nose by the nose's own sideways offset.
    """
    if face.is_cropped:
        return standardized(resized(face, MOUTHLESS_SHAPE), face)
    points = require_landmarks(face, 3)
    middle, direction = eye_axes(points)
    across, down = in_eye_frame(points)[2]
    anchor = middle if centred else middle - across * direction
    pixel = direction * down / _EYES_TO_NOSE
    return standardized(_warped(face, anchor, pixel, _MOUTHLESS_EYE_ROW, MOUTHLESS_SHAPE), face)


def eye_aligned_crop(face: Face) -> Float32:
    """The fusion paper's 56×46 crop (section 3.1): eyes fixed, then the histogram equalised."""
    import cv2

    if face.is_cropped:
        crop = resized(face, EYE_ALIGNED_SHAPE)
    else:
        points = require_landmarks(face, 2)
        middle, direction = eye_axes(points)
        pixel = direction * math.dist(points[0], points[1]) / _BETWEEN_EYES
        crop = _warped(face, middle, pixel, _ALIGNED_EYE_ROW, EYE_ALIGNED_SHAPE)
    standardized(crop, face)  # equalising would make noise of a blank crop
    levels = cv2.normalize(crop, np.empty(crop.shape, np.uint8), 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    return standardized(cv2.equalizeHist(levels).astype(np.float32), face)


def require_landmarks(face: Face, count: int) -> Float64:
    """The landmarks within the face's region, of which there must be `count`."""
    points = face.region().landmarks
    if points is None or len(points) < count:
        raise face.unusable(f"this method needs {count} landmarks: {', '.join(NAMES[:count])}")
    return points


def standardized(crop: Float32, face: Face) -> Float32:
    """The crop, standardised in place. A blank one is refused."""
    require_contrast(kernels().standardize(crop), face)
    return crop


def require_contrast(deviation: float, face: Face) -> None:
    """Refuse a face whose pixels have too small a standard deviation to show anything."""
    if not deviation >= _LEAST_CONTRAST:
        raise face.unusable("the face's part of the image is blank")


def require_size(face: Face) -> None:
    """Refuse a cropped face of too few pixels to show anything."""
    height, width = face.region().pixels.shape
    if min(height, width) < 8:
        raise face.unusable(f"{width}×{height} pixels is too small for a face")


def resized(face: Face, shape: tuple[int, int]) -> Float32:
    """A new array of a cropped face at the given (height, width)."""
    pixels = face.region().pixels.astype(np.float32)
    if pixels.shape == shape:
        return pixels
    import cv2

    require_size(face)
    method = cv2.INTER_AREA if pixels.size > shape[0] * shape[1] else cv2.INTER_LINEAR
    crop: Array = cv2.resize(pixels, shape[::-1], interpolation=method)
    return crop


def blurred_part(
    pixels: Array, box: tuple[float, float, float, float], blur: float
) -> tuple[Float32, int, int]:
    """What covers (left, top, right, bottom), blurred for resampling; and its left and top."""
    import cv2

    margin = 3 * blur + 2
    left, top = max(0, int(box[0] - margin)), max(0, int(box[1] - margin))
    right, bottom = max(0, int(box[2] + margin)), max(0, int(box[3] + margin))
    part: Array = pixels[top:bottom, left:right].astype(np.float32)
    if blur > 0.3 and part.size:
        size = 2 * math.ceil(2.5 * blur) + 1
        part = cv2.GaussianBlur(part, (size, size), blur, borderType=cv2.BORDER_REPLICATE)
    return part, left, top


def _warped(
    face: Face, anchor: complex, pixel: complex, anchor_row: int, shape: tuple[int, int]
) -> Float32:
    """Resample with `anchor` in the middle of a row, and `pixel` as one step to the right."""
    import cv2

    height, width = shape
    origin = anchor - pixel * complex((width - 1) / 2, anchor_row)
    corners = [origin + pixel * complex(x, y) for x in (0, width) for y in (0, height)]
    xs, ys = [corner.real for corner in corners], [corner.imag for corner in corners]
    # With the source's own half pixel of blur, this makes half a pixel of the crop.
    blur = 0.5 * math.sqrt(max(abs(pixel) ** 2 - 1, 0))
    part, left, top = blurred_part(face.region().pixels, (min(xs), min(ys), max(xs), max(ys)), blur)
    if not part.size:
        raise face.unusable("the crop lies off the image")
    matrix = np.array(
        [[pixel.real, -pixel.imag, origin.real - left], [pixel.imag, pixel.real, origin.imag - top]]
    )
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    crop: Array = cv2.warpAffine(
        part, matrix, (width, height), flags=flags, borderMode=cv2.BORDER_REPLICATE
    )
    return crop
