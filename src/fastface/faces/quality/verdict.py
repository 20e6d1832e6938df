"""From a face's estimated conditions to the problems that a person can fix."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass

from fastface._core import map_in_threads
from fastface.faces.face import Face
from fastface.faces.face_set import FaceSet, require_face
from fastface.faces.quality.conditions import LEARNT, Conditions, conditions_of

ADVICE = {
    "not a face": "show a face to the camera",
    "cut off": "bring the whole face into the picture",
    "too small": "come closer",
    "too dark": "add light",
    "too bright": "dim the light, or lower the exposure",
    "lit from one side": "face the light",
    "turned away": "face the camera",
    "eyes covered": "uncover the eyes",
    "mouth covered": "uncover the nose and mouth",
    "blurred": "hold still, and check the focus",
    "noisy": "add light, or compress the picture less",
}

_ALLOWED = {"blurred": 1.0, "noisy": 1.5}  # log odds: the grain and softness of a cheap camera
_LEAST_INSIDE = 0.85
_LEAST_SIZE = 20  # pixels from the eyes to the mouth
_LEAST_GREY = 22  # of the lighter half; far below any skin in ordinary light
_MOST_CLIPPED = 0.25
_MOST_SIDE_RATIO = 3.0
_MOST_TURN = 62  # degrees
_SHADOW = 4  # grey levels, added to both halves so that noise in the dark makes no ratio


@dataclass(frozen=True)
class Quality:
    """How fit a face's picture is. It is true if there are no problems.

    Attributes:
        problems: such as ("blurred", "mouth covered").
        score: from 0 to 1, for ranking pictures. It is below a half if there is a problem.
    """

    problems: tuple[str, ...]
    score: float

    def __bool__(self) -> bool:
        return not self.problems

    @property
    def advice(self) -> str:
        """What to do before the picture is taken again."""
        return "; ".join(ADVICE[problem] for problem in self.problems)

    def __str__(self) -> str:
        return f"{', '.join(self.problems)}: {self.advice}" if self.problems else "good"


def assess(face: Face) -> Quality:
    """What, if anything, is wrong with a face's picture."""
    require_face(face)
    return face.cached("quality", lambda: _judged(conditions_of(face.region())))


def assess_all(faces: Iterable[Face]) -> list[Quality]:
    """`assess` of each face, in threads."""
    return map_in_threads(assess, FaceSet.of(faces))


def _judged(conditions: Conditions) -> Quality:
    # Each is positive past its limit, and on about the scale of the network's log odds.
    ratio = (conditions.bright_side + _SHADOW) / (conditions.dark_side + _SHADOW)
    excess = {
        **{
            name: odds - _ALLOWED.get(name, 0)
            for name, odds in zip(LEARNT, conditions.odds, strict=True)
        },
        "cut off": 30 * (_LEAST_INSIDE - conditions.inside),
        "too small": 5 * math.log(_LEAST_SIZE / conditions.size),
        "too dark": 4 * math.log(_LEAST_GREY / max(conditions.bright_side, 0.1)),
        "too bright": 20 * (conditions.clipped - _MOST_CLIPPED),
        "lit from one side": 5 * math.log(ratio / _MOST_SIDE_RATIO),
        "turned away": (conditions.turn - _MOST_TURN) / 12,
    }
    problems = [problem for problem in ADVICE if not excess[problem] <= 0]  # NaN is a problem
    if "too small" in problems and "blurred" in problems:  # coming closer is the cure for both
        problems.remove("blurred")
    odds = sum(math.exp(min(value, 50)) for value in excess.values())
    return Quality(tuple(problems), 1 / (1 + odds))
