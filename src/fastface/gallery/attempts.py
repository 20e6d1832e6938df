"""One decision from the frames of one attempt: more than half of them must pass.

The middle frame's score varies less than any one frame's, so a threshold that was set for single
faces holds for it. Frames that are poor or unusable count as failing.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from fastface.errors import InputError, NotEnoughDataError
from fastface.faces import Face
from fastface.faces.face_set import require_face
from fastface.gallery import poor_faces
from fastface.gallery.decisions import Decision
from fastface.gallery.features import features_of
from fastface.gallery.store import Person
from fastface.gallery.thresholds import Calibration
from fastface.matchers import Matcher
from fastface.matchers.interface.batches import Failure, attempt, raise_any

MOST_FRAMES = 1000


class Claim(NamedTuple):
    """Someone whom an attempt may show, and each usable frame's score against them."""

    name: str
    person: Person | None
    scores: Sequence[float]


class _Frame(NamedTuple):
    """One frame against one person. They sort from the best to the worst."""

    poor: bool
    shortfall: float
    place: int
    name: str
    score: float
    threshold: float


def frames_of(faces: Face | Iterable[Face]) -> list[Face]:
    """One face or several as a list. An endless stream is refused."""
    if isinstance(faces, Face):
        return [faces]
    if not isinstance(faces, Iterable) or isinstance(faces, str | bytes | np.ndarray):
        require_face(faces)
    frames = list(islice(faces, MOST_FRAMES + 1))
    if not frames:
        raise NotEnoughDataError("an attempt needs at least 1 face, but there are none")
    if len(frames) > MOST_FRAMES:
        raise InputError(f"an attempt has at most {MOST_FRAMES:,} frames; a handful is enough")
    return frames


class Attempt:
    """The usable frames of an attempt. If they are not most of it, their errors are raised."""

    def __init__(self, frames: list[Face], matcher: Matcher, calibration: Calibration) -> None:
        self._calibration = calibration
        self._middle = len(frames) // 2  # in order from the best
        if len(frames) == 1:
            self._faces, self.features = frames, [features_of(frames[0], matcher)]
            return
        failures: list[Failure] = []
        found: dict[int, Any] = attempt(lambda face: features_of(face, matcher), frames, failures)
        if len(found) <= self._middle:
            raise_any(failures)
        self._faces, self.features = [frames[place] for place in found], list(found.values())

    def verify(self, claimed: Claim, attempts: int) -> Decision:
        """The verdict on one person."""
        return self._decide([claimed], lambda rule: rule.verify_threshold(attempts))

    def identify(self, likeliest: list[Claim], n_people: int, attempts: int) -> Decision:
        """The verdict on the best of some people, who were found among `n_people`."""
        decision = self._decide(likeliest, lambda rule: rule.identify_threshold(n_people, attempts))
        return decision if decision else replace(decision, name=None)

    def _decide(
        self, claims: list[Claim], threshold_of: Callable[[Calibration], float]
    ) -> Decision:
        calibration = self._calibration
        rules = [poor_faces.calibration_for(face, calibration) for face in self._faces]

        def middle(claim: Claim) -> _Frame:
            frames = []
            for place, (covering, score) in enumerate(zip(rules, claim.scores, strict=True)):
                rule = covering or calibration
                threshold = threshold_of(rule)
                if not (claim.person and calibration.was_tuned_to(claim.person.marks)):
                    threshold += rule.newcomer_margin
                frames.append(
                    _Frame(not covering, threshold - score, place, claim.name, score, threshold)
                )
            return sorted(frames)[self._middle]

        poor, _, place, name, score, threshold = min(map(middle, claims))
        decision = Decision(score >= threshold, name, score, threshold, calibration.calibrated)
        if not poor:
            return decision
        quality = poor_faces.quality_at(self._faces[place], calibration)
        return replace(decision, accepted=False, problems=quality.problems, advice=quality.advice)
