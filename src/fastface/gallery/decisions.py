"""What a gallery answers."""

from __future__ import annotations

from dataclasses import dataclass

from fastface.matchers.interface.batches import Failure


@dataclass(frozen=True)
class Decision:
    """A yes or a no, which is also its truth value.

    Of several frames, the score and the threshold are those of the middle one, which decides.

    Attributes:
        accepted: the score is at least the threshold, and there are no problems.
        name: who was claimed, or whom `identify` found; None for no match.
        score: higher means more alike.
        threshold: what the score was held to.
        calibrated: False if the threshold was set by hand, so that its error rates are unknown.
        problems: what made the picture too poor to accept, as `assess` names them.
        advice: what to do about them, or about a face that is nearly as like other people.
    """

    accepted: bool
    name: str | None
    score: float
    threshold: float
    calibrated: bool
    problems: tuple[str, ...] = ()
    advice: str = ""

    def __bool__(self) -> bool:
        return self.accepted


@dataclass(frozen=True)
class Candidate:
    """One result of a search. A high score alone is no verdict."""

    name: str
    score: float


@dataclass(frozen=True)
class Enrolment:
    """The number of faces that each person was enrolled from, and the faces that were refused."""

    faces: dict[str, int]
    failures: tuple[Failure, ...]
