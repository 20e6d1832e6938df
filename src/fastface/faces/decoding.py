"""Any image, as a viewer shows it: upright, opaque, and on a scale of 0 to 255."""

from __future__ import annotations

import io
import os
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, TypeAlias

import numpy as np

from fastface._core import Array, checks
from fastface.errors import (
    FastFaceError,
    ImageError,
    InputError,
    InputTypeError,
    MissingExtraError,
    MissingImageError,
)

if TYPE_CHECKING:
    from PIL.Image import Image

ImageSource: TypeAlias = "str | os.PathLike[str] | bytes | bytearray | memoryview | Image | Array"

_HEIC_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")


class HeicError(ImageError):
    """A HEIC image without its extra: the fault of one face, so a batch can go on."""


def snapshot(image: ImageSource, bgr: bool = False) -> Path | bytes | Array:
    """A form of the image that its owner cannot change: a path, bytes or a read-only array."""
    if isinstance(image, str | os.PathLike):
        return Path(image).absolute()
    if isinstance(image, bytes | bytearray | memoryview):
        return bytes(image)
    if type(image).__module__.startswith(("PIL.", "pillow_heif.")):
        try:
            return _pixels(image.copy(), colour=True)  # type: ignore[arg-type]
        except (OSError, ValueError) as error:
            raise ImageError(f"the image cannot be decoded: {error}") from error
    if not hasattr(image, "__array__") and not isinstance(image, list):
        raise InputTypeError(
            "image must be a path, encoded bytes, a Pillow image or an array, "
            f"not {type(image).__name__}"
        )
    return _from_array(checks.real_array(image, "image"), bgr)


def decode(source: Path | bytes | Array, colour: bool = False) -> Array:
    """The grey (h, w) pixels of a snapshot, or with `colour` the RGB (h, w, 3) ones.

    They are uint8, or float32 where the source has finer steps.
    """
    pixels = source if isinstance(source, np.ndarray) else _read(source, colour)
    if (pixels.ndim == 3) == colour:
        return pixels
    import cv2

    return cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB if colour else cv2.COLOR_RGB2GRAY)


def looks_like_image(path: Path) -> bool:
    """Does this file begin as an image that can be decoded? Its pixels are not read."""
    try:
        with path.open("rb") as file:
            _open(file)
    except HeicError:
        return True
    except Exception:  # as in `_read`
        return False
    return True


def _read(source: Path | bytes, colour: bool) -> Array:
    from PIL import UnidentifiedImageError

    try:
        with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file:
            image = _open(file)
            if not colour:
                image.draft("L", None)  # a JPEG then skips its colour planes
            return _pixels(image, colour)
    except (FastFaceError, MemoryError):
        raise
    except FileNotFoundError as error:
        raise MissingImageError("no such file") from error
    except UnidentifiedImageError as error:
        raise ImageError("not an image, or not in a format that Pillow reads") from error
    except Exception as error:  # on damaged files, Pillow's decoders raise errors of many kinds
        cause = getattr(error, "strerror", None) or error
        raise ImageError(f"the image cannot be read: {cause}") from error


def _open(file: IO[bytes]) -> Image:
    from PIL import Image

    start = file.read(32)
    file.seek(0)
    if start[4:8] == b"ftyp" and start[8:12] in _HEIC_BRANDS and b"avif" not in start:
        try:
            from pillow_heif import HeifImageFile
        except ImportError:
            raise HeicError(str(MissingExtraError.naming("heic", "a HEIC image"))) from None
        image: Image.Image = HeifImageFile(file)
    else:
        image = Image.open(file)
    if image.format in ("EPS", "MPEG"):  # one would run Ghostscript, and the other is a video
        raise ImageError(f"{image.format} is not a format for photographs")
    if Image.MAX_IMAGE_PIXELS and image.width * image.height > Image.MAX_IMAGE_PIXELS:
        raise ImageError(
            f"{image.width}×{image.height} pixels is past Pillow's limit of "
            f"{Image.MAX_IMAGE_PIXELS:,}"
        )
    return image


def _pixels(image: Image, colour: bool) -> Array:
    from PIL import ImageOps

    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith("I") or image.mode == "F":  # `convert` would clip these to white
        values = np.asarray(image)
        wide = image.mode == "I" and values.min() >= 0 and 255 < values.max() < 1 << 16
        return _from_array(values.astype(np.uint16) if wide else values)
    if image.has_transparency_data:
        return _from_array(np.asarray(image.convert("RGBA")))
    if image.mode != "L":
        image = image.convert("RGB")
    return np.asarray(image if colour or image.mode == "L" else image.convert("L"))


def _from_array(array: Array, bgr: bool = False) -> Array:
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[:, :, 0]
    if not array.size or not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))):
        raise ImageError(
            f"an image array must be (h, w), (h, w, 3) or (h, w, 4), but has shape {array.shape}"
        )
    pixels = np.array(array, order="C") if array.dtype == np.uint8 else _rescaled(array)
    if pixels.ndim == 3 and (bgr or pixels.shape[2] == 4):
        import cv2

        if pixels.shape[2] == 4:  # viewers put white behind
            opacity = pixels[:, :, 3:] / np.float32(255)
            blended = pixels[:, :, :3] * opacity + 255 * (1 - opacity)
            pixels = blended.round().astype(np.uint8) if pixels.dtype == np.uint8 else blended
        pixels = cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB) if bgr else pixels
    pixels.flags.writeable = False
    return pixels


def _rescaled(array: Array) -> Array:
    """16 bits and 0 to 1 are scaled, 0 to 255 is kept, and any other range is stretched to fit."""
    low, high = float(array.min()), float(array.max())
    if not np.isfinite(high - low):
        try:
            checks.require_finite(array, "the image")
        except InputError as error:
            raise ImageError(str(error)) from None
    values: Any = array
    if array.dtype.kind == "u" and array.itemsize == 2 and high > 255:
        scale = 1 / 257
    elif low >= 0 and high <= 255:
        scale = 255 if high <= 1 and array.dtype.kind in "bf" else 1
    else:
        values, scale = array.astype(np.float64) - low, 255 / ((high - low) or 1)
    pixels: Array = np.multiply(values, scale, dtype=np.result_type(values, np.float32), order="C")
    return pixels.astype(np.float32, copy=False)
