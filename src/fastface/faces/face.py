"""A face: an image, where the face is in it, and what is known of it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack

import numpy as np

from fastface._core import Array, Float64, checks
from fastface.errors import InputError, InputTypeError, UnusableFaceError
from fastface.faces import landmarks as geometry
from fastface.faces.cache import loaded_faces
from fastface.faces.decoding import ImageSource, decode, snapshot
from fastface.faces.region import Region, fingerprint

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

Choice = Literal["largest"] | None
Locate = Literal["given", "detect", "largest", "cropped"]


class About(TypedDict, total=False):
    """The optional keywords of every way to make a face."""

    subject: str | None
    pose: float | None
    labels: Mapping[str, Any] | None
    name: str | None
    bgr: bool


class Face:
    """One face in one image.

    Args:
        image: a path, encoded bytes, a Pillow image, or a grey or RGB array.
        landmarks: (x, y) pixels in the upright image of the eyes, the nose tip and the mouth
            corners, image-left first. The first two or three do for some matchers.
        subject: who this is.
        pose: yaw in degrees, positive when the nose points to the image's right.
        labels: anything else that is known, such as `{"light": "left"}`.
        name: what errors call this face; by default, its path.
        bgr: the array has OpenCV's channel order.
    """

    subject: str | None
    pose: float | None
    labels: dict[str, Any]
    name: str
    _reloads = False

    def __init__(self, image: ImageSource, landmarks: ArrayLike, **about: Unpack[About]) -> None:
        if landmarks is None:
            raise InputError(
                "landmarks are needed: use Face.detect(image) to find them, "
                "or Face.cropped(image) if the image is already cut to the face"
            )
        self._describe(image, landmarks, "given", **about).region()

    @classmethod
    def detect(cls, image: ImageSource, *, face: Choice = None, **about: Unpack[About]) -> Face:
        """Find the one face in an image, or with `face="largest"` the largest of several."""
        found = cls.__new__(cls)._describe(image, None, locate_by(face), **about)
        found.region()
        return found

    @classmethod
    def detect_all(cls, image: ImageSource, **about: Unpack[About]) -> list[Face]:
        """Every face in an image, largest first."""
        from fastface.faces.detection import find_faces

        whole = cls.__new__(cls)._describe(image, None, "detect", **about)
        pixels = whole.image
        faces = []
        for points in find_faces(pixels, thorough=True):
            face = cls.__new__(cls)
            vars(face).update(vars(whole), _landmarks=points, labels=dict(whole.labels))
            face._locate(pixels)
            faces.append(face)
        return faces

    @classmethod
    def cropped(cls, image: ImageSource, **about: Unpack[About]) -> Face:
        """An image that is already cut to the face."""
        face = cls.__new__(cls)._describe(image, None, "cropped", **about)
        face.region()
        return face

    @classmethod
    def lazy(
        cls,
        image: ImageSource | Callable[[], ImageSource],
        landmarks: ArrayLike | None,
        locate: Locate,
        **about: Unpack[About],
    ) -> Face:
        """For loaders: a face that is read and checked when first used, and again if unloaded."""
        face = cls.__new__(cls)._describe(image, landmarks, locate, **about)
        face._reloads = True
        return face

    def _describe(
        self,
        image: ImageSource | Callable[[], ImageSource],
        landmarks: ArrayLike | None,
        locate: Locate,
        subject: str | None = None,
        pose: float | None = None,
        labels: Mapping[str, Any] | None = None,
        name: str | None = None,
        bgr: bool = False,
    ) -> Face:
        if labels is not None and not isinstance(labels, Mapping):
            raise InputTypeError(f"labels must be a mapping, not {type(labels).__name__}")
        self.subject = None if subject is None else str(subject)
        self.pose = None if pose is None else checks.real_number(pose, "pose", -180, 180)
        self.labels = dict(labels or ())
        self._source = image if callable(image) else snapshot(image, bgr)
        self.name = name or (str(image) if isinstance(self._source, Path) else "an image")
        self._landmarks: Any = landmarks
        self._locating = locate
        self._region: Region | None = None
        self._fingerprint: int | None = None
        return self

    def __repr__(self) -> str:
        return f"<Face of {self.subject or 'someone'} in {self.name}>"

    @property
    def path(self) -> Path | None:
        """The image's file, if it came from one."""
        return self._source if isinstance(self._source, Path) else None

    @property
    def is_cropped(self) -> bool:
        """Is the whole image the face?"""
        return self._locating == "cropped"

    @property
    def image(self) -> Array:
        """The whole upright image in grey, from 0 to 255: (height, width)."""
        return self._decode(colour=False)

    @property
    def rgb(self) -> Array:
        """The whole upright image in colour: (height, width, 3) uint8."""
        pixels = self._decode(colour=True)
        return pixels if pixels.dtype == np.uint8 else pixels.round().astype(np.uint8)

    @property
    def landmarks(self) -> Float64 | None:
        """(points, 2) in the pixels of `image`, or None for a cropped face."""
        self.region()
        points: Float64 | None = self._landmarks
        return points

    @property
    def fingerprint(self) -> int:
        """A hash of the image, by which copies of it are recognised."""
        if self._fingerprint is None:
            self.region()
        if self._fingerprint is None:
            self._fingerprint = fingerprint(self.image)
        return self._fingerprint

    def label(self, key: str) -> Any:
        """The subject, the pose or one of `labels`, or None if it is not known."""
        return getattr(self, key) if key in ("subject", "pose") else self.labels.get(key)

    def region(self) -> Region:
        """The pixels that matchers read. The first call decodes, detects and checks."""
        return self._region or self._locate(self.image)

    def unload(self) -> None:
        """Free the pixels. They are read again if they are needed."""
        self._region = None

    def unusable(self, cause: str) -> UnusableFaceError:
        """An error that names this face."""
        return UnusableFaceError(f"{self.name}: {cause}")

    def _decode(self, colour: bool) -> Array:
        try:
            source = snapshot(self._source()) if callable(self._source) else self._source
            return decode(source, colour)
        except UnusableFaceError as error:
            raise type(error)(f"{self.name}: {error}") from error.__cause__

    def _locate(self, image: Array) -> Region:
        try:
            if self._landmarks is None and self._locating in ("detect", "largest"):
                from fastface.faces.detection import find_one_face

                self._landmarks = find_one_face(image, largest=self._locating == "largest")
            if not self.is_cropped:
                if self._landmarks is None:
                    raise UnusableFaceError("it has no landmarks, and detection is off")
                self._landmarks = geometry.checked(self._landmarks, *image.shape)
        except UnusableFaceError as error:
            raise type(error)(f"{self.name}: {error}") from error.__cause__
        stored = not isinstance(self._source, np.ndarray)
        self._region = region = Region.around(image, self._landmarks, copy=stored)
        if stored and self._fingerprint is None:
            self._fingerprint = fingerprint(image)  # now, to save decoding it again
        if self._reloads:
            loaded_faces.add(self, region.pixels.nbytes)
        return region


def locate_by(face: Choice) -> Locate:
    """How to detect, given the user's choice among several faces."""
    return "largest" if checks.one_of(face, "face", None, "largest") else "detect"
