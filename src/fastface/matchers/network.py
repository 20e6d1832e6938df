"""A user's face network in an ONNX file, run by OpenCV."""

from __future__ import annotations

import hashlib
import os
import re
from collections import deque
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fastface._core import Array, Float32, checks
from fastface.errors import FormatError, InputTypeError, file_errors
from fastface.faces import Face
from fastface.faces.alignment import (
    LARGEST_SIDE,
    require_contrast,
    require_landmarks,
    resized,
    warped,
)
from fastface.matchers.interface.embedding import Embedding
from fastface.matchers.storage.encoding import storable

_LARGEST_BYTES = 1 << 31  # protobuf's own limit
_VECTOR_LENGTHS = range(8, 8193)
_ARCFACE_POINTS = (
    *((38.2946, 51.6963), (73.5318, 51.5014)),
    (56.0252, 71.7366),
    *((41.5493, 92.3655), (70.7299, 92.2041)),
)


@storable
@dataclass(frozen=True)
class SimilarityCrop:
    """A square crop, moved, turned and scaled so that the landmarks lie nearest to `points`.

    `points` are in a square of `side` pixels, and `blur` is against aliasing, in the crop's pixels.
    """

    points: tuple[tuple[float, float], ...] = _ARCFACE_POINTS
    side: int = 112
    blur: float = 0.33

    def of(self, face: Face, size: int) -> Float32:
        """(size, size, 3) RGB. A cropped face is only resized."""
        if face.is_cropped:
            return resized(face, face.colour_region().pixels, (size, size))
        require_landmarks(face, 5)
        region = face.colour_region()
        assert region.landmarks is not None
        # As complex numbers, a similarity is a straight line, fitted by least squares.
        found, wanted = region.landmarks @ (1, 1j), np.dot(self.points, (1, 1j)) * size / self.side
        centred = found - found.mean()
        pixel = complex(np.vdot(centred, centred) / np.vdot(centred, wanted))
        origin = complex(found.mean() - pixel * wanted.mean())
        blur = self.blur * max(abs(pixel) ** 2 - 1, 0) ** 0.5
        return warped(face, region.pixels, origin, pixel, (size, size), blur)


class Network(Embedding, name="network"):
    """The cosine between a face network's vectors, such as MobileFaceNet's, SFace's or ArcFace's.

    The network sees `(pixels - mean) * scale`, with pixels from 0 to 255, in ArcFace's alignment.
    A model file or a gallery holds the file's path and hash, and not its weights.

    Args:
        path: the ONNX file. It takes one image, and gives one vector.
        mean: 127.5 suits MobileFaceNet and ArcFace. SFace takes 0.
        scale: 1/128 suits MobileFaceNet and ArcFace. SFace takes 1.
        bgr: the network takes blue first.
        size: the side of its input, in pixels.
        channels_last: its input is (1, size, size, 3), and not (1, 3, size, size).
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        mean: float = 127.5,
        scale: float = 1 / 128,
        bgr: bool = False,
        size: int = 112,
        channels_last: bool = False,
    ) -> None:
        if not isinstance(path, str | os.PathLike):
            raise InputTypeError(f"path must name an ONNX file, not be a {type(path).__name__}")
        self.path = os.fspath(Path(path).absolute())
        self.mean = checks.real_number(mean, "mean")
        self.scale = checks.real_number(scale, "scale", least=1e-9)
        self.bgr = checks.flag(bgr, "bgr")
        self.size = checks.whole_number(size, "size", least=8, most=LARGEST_SIDE)
        self.channels_last = checks.flag(channels_last, "channels_last")
        self.framing_ = SimilarityCrop()
        # What runs and what the id covers are the same bytes, whatever becomes of the file.
        self._runner = _Runner(_content(self.path), self.path)
        self.file_hashes = {self.path: hashlib.sha256(self._runner.content).hexdigest()}
        self._require_face_network()
        self.model_id  # noqa: B018 - giving out the id freezes the settings

    def __repr__(self) -> str:
        return super().__repr__().replace(f"path={self.path!r}", repr(Path(self.path).name))

    def crop(self, face: Face) -> Float32:
        """The aligned face, in grey."""
        grey: Float32 = self._aligned(face).mean(2)
        return grey

    def embed(self, face: Face) -> Array:
        """The network's output for the aligned face."""
        return self._run(self._aligned(face))[0].ravel()

    def _aligned(self, face: Face) -> Float32:
        import cv2

        pixels = self.framing_.of(face, self.size)
        require_contrast(float(np.max(cv2.meanStdDev(pixels)[1])), face)
        return pixels

    def _run(self, rgb: Float32) -> list[Array]:
        pixels = rgb[:, :, ::-1] if self.bgr else rgb
        pixels = pixels if self.channels_last else pixels.transpose(2, 0, 1)
        image = np.subtract(pixels[None], self.mean, dtype=np.float32, order="C")
        image *= self.scale
        return self._runner.run(image)

    def _require_face_network(self) -> None:
        shape = self.size, self.size, 3
        outputs = self._run(np.random.default_rng(0).random(shape, np.float32) * 255)
        shapes = [output.shape for output in outputs]
        vector = outputs[0].squeeze()
        if len(outputs) != 1 or vector.ndim != 1 or len(vector) not in _VECTOR_LENGTHS:
            raise FormatError(
                f"{self.path} is not a network that gives one vector for a face: "
                f"for {self.size}×{self.size} pixels its outputs have the shapes {shapes[:3]}"
            )
        if not (np.isfinite(vector).all() and vector.any()):
            raise FormatError(f"{self.path} is damaged: its output is zero, NaN or infinity")


class _Runner:
    """Runs a network from any thread.

    OpenCV's networks hold their own buffers, so a call takes an idle one or else makes another.
    There is no lock for a fork to leave held: the deque's operations are atomic.
    """

    def __init__(self, content: bytes, name: str) -> None:
        self.content, self._name = content, name
        self._idle: deque[Any] = deque()

    def __reduce__(self) -> tuple[type, tuple[bytes, str]]:
        return _Runner, (self.content, self._name)

    def run(self, image: Float32) -> list[Array]:
        import cv2

        try:
            network = self._idle.pop()
        except IndexError:
            network = self._parsed()
        try:
            network.setInput(image)
            outputs = [
                each.copy() for each in network.forward(network.getUnconnectedOutLayersNames())
            ]
        except cv2.error as error:
            raise FormatError(
                f"{self._name} does not run on an input of shape {image.shape}; if it is a face "
                f"network, give its size and channels_last ({_cause(error)})"
            ) from error
        self._idle.append(network)
        return outputs

    def _parsed(self) -> Any:
        import cv2

        try:
            return cv2.dnn.readNetFromONNX(np.frombuffer(self.content, np.uint8))
        except cv2.error as error:
            raise FormatError(
                f"{self._name} is damaged, or is not an ONNX file that OpenCV reads "
                f"({_cause(error)})"
            ) from error


def _content(path: str) -> bytes:
    with file_errors(path, "read"):
        size = Path(path).stat().st_size
        if not Path(path).is_file() or not 0 < size < _LARGEST_BYTES:
            raise FormatError(f"{path} is not an ONNX file: it is empty, 2 GiB or more, or no file")
        return Path(path).read_bytes()


def _cause(error: Exception) -> str:
    """OpenCV's message on one line, without the place in its source."""
    return " ".join(re.sub(r"OpenCV\(.*?error: ", "", str(error)).split())[:200]
