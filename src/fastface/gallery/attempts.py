"""One decision from the frames of one attempt: more than half of them must pass.

The middle frame's score varies less than any one frame's, so a threshold that was set for single
faces holds for it. Frames that are poor or unusable count as failing.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from fastface._core import Array
from fastface.errors import InputError, NotEnoughDataError
from fastface.faces import Face
from fastface.faces.face_set import require_face
from fastface.gallery import poor_faces
from fastface.gallery.decisions import Decision
from fastface.gallery.features import features_of
from fastface.gallery.thresholds import Calibration
from fastface.matchers import Matcher
from fastface.matchers.interface.batches import Failure, attempt, raise_any

MOST_FRAMES = 1000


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

    def verify(self, name: str, scores: Sequence[float], attempts: int) -> Decision:
        """The verdict on one person, given each usable frame's score."""
        return self._decide([name], [scores], lambda each: each.verify_threshold(attempts))

    def identify(self, names: list[str], scores: Array, n_people: int, attempts: int) -> Decision:
        """The verdict on the best of some people, given their scores (names, usable frames)."""
        decision = self._decide(
            names, scores.tolist(), lambda each: each.identify_threshold(n_people, attempts)
        )
        return decision if decision else replace(decision, name=None)

    def _decide(
        self,
        names: list[str],
        scores: Sequence[Sequence[float]],
        threshold_of: Callable[[Calibration], float],
    ) -> Decision:
        calibration = self._calibration
        rules = [poor_faces.calibration_for(face, calibration) for face in self._faces]
        thresholds = [threshold_of(rule or calibration) for rule in rules]

        def middle(name: str, own: Sequence[float]) -> tuple[bool, float, int, str, float]:
            frames = enumerate(zip(rules, thresholds, own, strict=True))
            return sorted(
                (rule is None, threshold - score, frame, name, score)
                for frame, (rule, threshold, score) in frames
            )[self._middle]

        poor, _, frame, name, score = min(map(middle, names, scores))
        threshold, calibrated = thresholds[frame], calibration.calibrated
        if not poor:
            return Decision(score >= threshold, name, score, threshold, calibrated)
        quality = poor_faces.quality_at(self._faces[frame], calibration)
        return Decision(False, name, score, threshold, calibrated, quality.problems, quality.advice)
