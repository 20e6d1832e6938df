"""Bound the faces that a method learns from, while keeping several of each person."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fastface._core import Array
from fastface.faces import Face, FaceSet

_LEAST_OF_ONE = 10


def person_numbers(faces: Sequence[Face]) -> Array:
    """The number of each face's person, from 0. A face without a subject is a person of its own."""
    numbers: dict[object, int] = {}
    keys = [face if face.subject is None else face.subject for face in faces]
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], int)


def some_people(faces: FaceSet, most: int) -> FaceSet:
    """At most so many faces, chosen so that each chosen person keeps several."""
    if len(faces) <= most:
        return faces
    groups: dict[int, list[Face]] = {}
    order = np.random.default_rng(0).permutation(len(faces)).tolist()
    for person, place in zip(person_numbers(faces)[order].tolist(), order, strict=True):
        groups.setdefault(person, []).append(faces[place])
    each = max(_LEAST_OF_ONE, most // len(groups))
    return FaceSet([face for own in groups.values() for face in own[:each]][:most])
