"""`Supervector`, and its pretrained model."""

from __future__ import annotations

import copy
import math
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fastface._core import Array, Float32, checks, kernels
from fastface.errors import FormatError, NotEnoughDataError
from fastface.faces import Face, FaceSet
from fastface.faces.alignment import require_contrast, require_landmarks, require_size
from fastface.faces.unwrapping import Unwrapped, unwrap
from fastface.matchers.interface.base import Matcher
from fastface.matchers.interface.batches import each_face
from fastface.matchers.storage.model_files import load_matcher
from fastface.matchers.supervector.directions import Directions, quantized
from fastface.matchers.supervector.fisher import FisherEncoder
from fastface.matchers.supervector.metric import Metric, site_nuisance
from fastface.matchers.supervector.patches import patches_of

PRETRAINED = Path(__file__).with_name("pretrained.npz")

# At a site that the model does not know, all faces in one view share something, so impostors score
# higher in like views. A score therefore gains this much times 1 - cos(difference in turn).
# Tuning to the site removes most of that, and halves the bonus.
_TURN_BONUS = 0.06
_TURN_SCALE = 0.04  # of the turn's cosine and sine in a template, where they sit among its values
_SITE_VIEWS = np.radians([20, 50])  # the turns that divide them
_NOISE_LIKELIHOOD = -25.0
_MOST_SITE_FACES = 2500


class _Features(NamedTuple):
    fisher: Float32
    turn: float  # radians, to either side
    log_likelihood: float


class Supervector(Matcher, name="supervector"):
    """The Fisher vector of an unwrapped face's DCT patches. A score is a dot product.

    It needs five landmarks, or a cropped face, which it takes as frontal.

    Args:
        n_components: Gaussians in the world model. A template has 45 bytes for each, and 6 more.
        n_directions: the most directions of variation within a person to shrink.
        random_state: the seed for the simulated variations and the world model's start.
    """

    averages_scores = True
    encoder_: FisherEncoder
    metric_: Metric
    site_: Directions | None
    release_: tuple[str, int] | None = None

    def __init__(
        self, n_components: int = 88, *, n_directions: int = 384, random_state: int = 0
    ) -> None:
        self.n_components = checks.whole_number(n_components, "n_components", most=512)
        self.n_directions = checks.whole_number(n_directions, "n_directions", most=4096)
        self.random_state = checks.whole_number(random_state, "random_state", least=0)

    @staticmethod
    def pretrained() -> Supervector:
        """The model in the package, trained on the Face Research Lab London Set."""
        return copy.copy(_pretrained())

    @property
    def name(self) -> str | None:
        """The name of a pretrained model."""
        return self.release_[0] if self.release_ else None

    @property
    def version(self) -> int | None:
        """The version of a pretrained model."""
        return self.release_[1] if self.release_ else None

    def crop(self, face: Face) -> Float32:
        """The unwrapped face."""
        return _unwrapped(face).pixels

    def train(self, faces: FaceSet) -> None:
        """Learn from faces. One without a subject counts as a person of its own."""
        from fastface.matchers.supervector import training

        faces = _some_people(faces, training.MOST_FACES)
        each_face(self.crop, faces)
        owners = _owners(faces)
        if not owners.any():
            raise NotEnoughDataError("Supervector needs at least 2 people to train on, but has 1")
        self.encoder_, self.metric_ = training.train(
            [face.region() for face in faces],
            owners,
            self.n_components,
            self.n_directions,
            self.random_state,
        )

    def tune(self, faces: FaceSet) -> Directions:
        """The directions that say "this site", "this view" or "another day" and not who."""
        faces = _some_people(faces, _MOST_SITE_FACES)
        owners = _owners(faces)
        if not owners.any():
            raise NotEnoughDataError("tuning to a site needs faces of at least 2 people")
        features = each_face(self.extract, faces)
        views = np.digitize([each.turn for each in features], _SITE_VIEWS)
        return site_nuisance(self._vectors(features), owners, views)

    def extract(self, face: Face) -> _Features:
        """The face's Fisher vector."""
        unwrapped = _unwrapped(face)
        fisher, log_likelihood = self.encoder_.encode(patches_of(unwrapped))
        x, _, z = unwrapped.toward
        return _Features(fisher, math.atan2(abs(x), z), log_likelihood)

    def combine(self, features: list[_Features]) -> Array:
        """The mean of the faces' vectors and turns, as signed bytes and a scale."""
        vectors = np.hstack([self._vectors(features), _TURN_SCALE * _turns(features)])
        template: Array = quantized(vectors.mean(0, keepdims=True))[0]
        return template

    def compare(self, templates: Array, features: list[_Features]) -> Array:
        """One matrix product. Tuning to a site changes the probe's side alone."""
        probes, bonus = self._vectors(features), _TURN_BONUS
        if self.site_ is not None:
            tuned, bonus = self.site_.removed_from(probes), bonus / 2
            kept = np.vecdot(probes, tuned) / np.vecdot(probes, probes)
            probes = tuned / kept[:, None]  # so that a face still scores the same with itself
        probes = np.concatenate([probes, _turns(features) * (-bonus / _TURN_SCALE)], axis=1)
        scores = kernels().quantized_dot(np.ascontiguousarray(templates), probes)
        scores += bonus
        return scores

    def require_face_like(self, face: Face, features: _Features) -> None:
        """Refuse patches that are as unlikely as those of noise, even blurred noise."""
        if features.log_likelihood < _NOISE_LIKELIHOOD:
            raise face.unusable("the face's part of the image is noise, or shows no face")

    def _vectors(self, features: list[_Features]) -> Float32:
        return self.metric_.apply(np.array([each.fisher for each in features]))


@cache
def _pretrained() -> Supervector:
    matcher = load_matcher(PRETRAINED)
    if not isinstance(matcher, Supervector):
        raise FormatError(f"{PRETRAINED} is not the model that the package came with")
    return matcher


def _unwrapped(face: Face) -> Unwrapped:
    import cv2

    if face.is_cropped:
        require_size(face)
    else:
        require_landmarks(face, 5)
    unwrapped = unwrap(face.region())
    require_contrast(cv2.meanStdDev(unwrapped.pixels)[1].item(), face)
    if unwrapped.toward[2] <= 0:
        raise face.unusable("its landmarks are those of a head that faces away")
    if unwrapped.inside is not None and unwrapped.inside.mean() < 0.3:
        raise face.unusable("most of the face lies off the image")
    return unwrapped


def _turns(features: list[_Features]) -> Float32:
    return np.array([(math.cos(each.turn), math.sin(each.turn)) for each in features], np.float32)


def _owners(faces: FaceSet) -> Array:
    numbers: dict[object, int] = {}
    keys = [face if face.subject is None else face.subject for face in faces]
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], int)


def _some_people(faces: FaceSet, most: int) -> FaceSet:
    """At most so many faces, chosen so that each chosen person keeps several."""
    if len(faces) <= most:
        return faces
    groups: dict[int, list[Face]] = {}
    rng = np.random.default_rng(0)
    order = rng.permutation(len(faces)).tolist()
    for owner, place in zip(_owners(faces)[order].tolist(), order, strict=True):
        groups.setdefault(owner, []).append(faces[place])
    each = max(10, most // len(groups))
    return FaceSet([face for own in groups.values() for face in own[:each]][:most])
