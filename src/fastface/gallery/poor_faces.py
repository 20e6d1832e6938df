"""What a gallery does about poor pictures: it fails closed, but for the problems of its own site.

Strangers look alike when both pictures are blurred, dark or covered, so a threshold from good
faces does not hold for poor ones. A template's quality is not known, as it may be forced or old.
A poor probe is therefore decided only by a calibration on faces with its problems, on both sides.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple, TypeAlias

from fastface.faces import Face
from fastface.gallery.thresholds import Calibration
from fastface.matchers.interface.batches import Failure

Problems: TypeAlias = tuple[str, ...]  # sorted

_USUAL_SHARE = 0.25  # of a site's faces
_NEVER_USUAL = "not a face"


@dataclass(frozen=True)
class Quality:
    """Until faces can be assessed, none has a problem."""

    problems: tuple[str, ...] = ()
    advice: str = ""

    def __bool__(self) -> bool:
        return not self.problems


def assess(face: Face) -> Quality:
    """See `Quality`."""
    return Quality()


def assess_all(faces: Sequence[Face]) -> list[Quality]:
    """See `Quality`."""
    return list(map(assess, faces))


class Faults(NamedTuple):
    """Why a face is too poor, and what to do about it."""

    problems: tuple[str, ...] = ()
    advice: str = ""


def calibration_for(face: Face, calibration: Calibration) -> Calibration | None:
    """The part of a calibration that holds for this face, or None if it is too poor for any."""
    return _covering(assess(face), calibration)


def faults_of(face: Face, calibration: Calibration | None) -> Faults:
    """What makes a face too poor for a gallery, leaving out what is usual at its site."""
    quality = assess(face)
    if quality or (calibration and _covering(quality, calibration)):
        return Faults()
    covered = calibration.for_poor_faces if calibration else ()
    usual = {problem for each in covered for problem in each.problems}
    unusual = tuple(problem for problem in quality.problems if problem not in usual)
    if unusual:
        quality = replace(quality, problems=unusual)
    return Faults(quality.problems, quality.advice)


def refusals(faces: Sequence[Face], calibration: Calibration | None) -> dict[int, Failure]:
    """The faces that are too poor to enrol, by their place."""
    return {
        place: refusal(face, calibration, "; or enrol it all the same with force=True (--force)")
        for place, (face, quality) in enumerate(zip(faces, assess_all(faces), strict=True))
        if not quality and faults_of(face, calibration).problems
    }


def refusal(face: Face, calibration: Calibration | None = None, otherwise: str = "") -> Failure:
    """A poor face as a failure that says what to retake."""
    problems, advice = faults_of(face, calibration)
    cause = f"the picture is too poor ({', '.join(problems)}): {advice.rstrip('.')}{otherwise}"
    return Failure(face, face.unusable(cause))


def problems_of(faces: Sequence[Face]) -> list[Problems]:
    """Those of each face."""
    return [tuple(sorted(quality.problems)) for quality in assess_all(faces)]


def usual_problems(faces: Sequence[tuple[str, Problems]], people_needed: int) -> list[Problems]:
    """From each face's person and problems, the sets of problems that a calibration can cover.

    A good share of the faces must have the whole set, and they must be of enough people for the
    rate. So a few poor faces among good ones cover nothing.
    """
    people: dict[Problems, list[str]] = {}
    for name, problems in faces:
        if _NEVER_USUAL not in problems:
            for size in range(1, len(problems) + 1):
                for some in combinations(problems, size):
                    people.setdefault(some, []).append(name)
    return sorted(
        problems
        for problems, names in people.items()
        if len(names) >= _USUAL_SHARE * len(faces) and len(set(names)) >= people_needed
    )


def _covering(quality: Quality, calibration: Calibration) -> Calibration | None:
    if quality:
        return calibration
    problems = tuple(sorted(quality.problems))
    return next((each for each in calibration.for_poor_faces if each.problems == problems), None)
