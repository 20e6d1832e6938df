"""What a gallery does about poor pictures: it fails closed, but for the problems of its own site.

Strangers look alike when both pictures are blurred, dark or covered, so a threshold from good
faces does not hold for poor ones. A template's quality is not known, as it may be forced or old.
A poor probe is therefore decided only by a calibration on faces with its problems, on both sides.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import TypeAlias

import numpy as np

from fastface.faces import Face
from fastface.faces.quality import Quality, assess, assess_all
from fastface.gallery.thresholds import Calibration
from fastface.matchers.interface.batches import Failure

Problems: TypeAlias = tuple[str, ...]  # in the order of `assess`

_USUAL_SHARE = 0.25  # of a site's faces
_NEVER_USUAL = "not a face"
_POOREST_SHARE, _SLACK = 0.02, 3


def calibration_for(face: Face, calibration: Calibration) -> Calibration | None:
    """The part of a calibration that holds for this face, or None if it is too poor for any."""
    if quality := assess(face):
        return calibration
    for each in calibration.for_poor_faces:
        if each.problems == quality.problems and quality.score >= each.least_quality:
            return each
    return None


def quality_at(face: Face, calibration: Calibration | None) -> Quality:
    """A face's quality, without the problems that are usual at the calibration's site."""
    quality = assess(face)
    if calibration is None:
        return quality
    if calibration_for(face, calibration):
        return replace(quality, problems=())
    usual = {problem for each in calibration.for_poor_faces for problem in each.problems}
    unusual = tuple(problem for problem in quality.problems if problem not in usual)
    return replace(quality, problems=unusual or quality.problems)


def refusals(faces: Sequence[Face], calibration: Calibration | None) -> dict[int, Failure]:
    """The faces that are too poor to enrol, by their place."""
    return {
        place: refusal(face, left, "; or enrol it all the same with force=True (--force)")
        for place, (face, quality) in enumerate(zip(faces, assess_all(faces), strict=True))
        if not quality and not (left := quality_at(face, calibration))
    }


def refusal(face: Face, quality: Quality, otherwise: str = "") -> Failure:
    """A poor face as a failure that says what to retake."""
    cause = f"the picture is too poor ({', '.join(quality.problems)}): {quality.advice}{otherwise}"
    return Failure(face, face.unusable(cause))


def usual_problems(faces: Sequence[tuple[str, Quality]], least_people: int) -> list[Problems]:
    """From each face's person and quality, the sets of problems that a calibration can cover.

    A good share of the faces must have the whole set, so a few poor faces among good ones cover
    nothing.
    """
    people: dict[Problems, list[str]] = {}
    for name, quality in faces:
        if _NEVER_USUAL not in quality.problems:
            for size in range(1, len(quality.problems) + 1):
                for some in combinations(quality.problems, size):
                    people.setdefault(some, []).append(name)
    return sorted(
        problems
        for problems, names in people.items()
        if len(names) >= _USUAL_SHARE * len(faces) and len(set(names)) >= least_people
    )


def least_quality(qualities: Sequence[Quality]) -> float:
    """How poor a face may be for a calibration on these to hold: a slight blur covers no worse."""
    return float(np.quantile([quality.score for quality in qualities], _POOREST_SHARE)) / _SLACK
