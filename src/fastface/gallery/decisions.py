"""What a gallery answers, and the thresholds by which it decides."""

from __future__ import annotations

import math
from dataclasses import dataclass

from fastface.errors import NotCalibratedError
from fastface.matchers.interface.batches import Failure
from fastface.matchers.storage.encoding import storable

# The tail is trusted down to this fraction of the lowest rate that the data show directly.
TAIL_REACH = 0.01


@dataclass(frozen=True)
class Decision:
    """A yes or a no, which is also its truth value.

    Attributes:
        accepted: the score is at least the threshold.
        name: who was claimed, or whom `identify` found; None for no match.
        score: higher means more alike.
        threshold: what the score was held to.
        calibrated: False if the threshold was set by hand, so that its error rates are unknown.
    """

    accepted: bool
    name: str | None
    score: float
    threshold: float
    calibrated: bool

    def __bool__(self) -> bool:
        return self.accepted


@dataclass(frozen=True)
class Candidate:
    """One result of a search. A high score alone is no verdict."""

    name: str
    score: float


@dataclass(frozen=True)
class Enrolment:
    """The number of faces that each person was enrolled from, and the faces that were unusable."""

    faces: dict[str, int]
    failures: tuple[Failure, ...]


@storable
@dataclass(frozen=True)
class Calibration:
    """A gallery's thresholds. One that was set by hand has no rates.

    Attributes:
        threshold: for `verify`.
        false_accept_rate: the share of strangers' claims that `verify` accepts, at most.
        false_reject_rate: the share of true claims that it is expected to reject.
        identify_rate: the share of strangers' searches in which `identify` names anyone, at most.
        tail_scale: the rise in threshold that makes false accepts e times rarer.
        most_people: the largest gallery in which `identify` decides.
        fixed_identify_threshold: for `identify`, if it was set by hand.
        n_people: whose faces the calibration used.
        n_faces: how many.
        n_left_out: the duplicates, enrolled images and training images that it did not use.
        n_unusable: the images in which no usable face was found.
        tuned: the matcher was tuned to the site.
    """

    threshold: float
    false_accept_rate: float | None = None
    false_reject_rate: float | None = None
    identify_rate: float | None = None
    tail_scale: float = 0.0
    most_people: int = 0
    fixed_identify_threshold: float | None = None
    n_people: int = 0
    n_faces: int = 0
    n_left_out: int = 0
    n_unusable: int = 0
    tuned: bool = False

    @property
    def calibrated(self) -> bool:
        """Does the threshold come from data?"""
        return self.false_accept_rate is not None

    def identify_threshold(self, n_people: int) -> float:
        """The threshold at which a stranger matches one of so many people at `identify_rate`."""
        if self.fixed_identify_threshold is not None:
            return self.fixed_identify_threshold
        if self.false_accept_rate is None or self.identify_rate is None:
            raise NotCalibratedError(
                "identify needs a threshold of its own: calibrate the gallery, or set "
                "identify_threshold (--identify-threshold) as well"
            )
        if n_people > self.most_people:
            needed = people_needed(self.identify_rate / n_people / TAIL_REACH)
            raise NotCalibratedError(
                f"the calibration supports identify among {self.most_people:,} people, but "
                f"{n_people:,} are enrolled: calibrate on at least {needed:,} people. "
                "verify still works"
            )
        rarer = self.false_accept_rate * max(n_people, 1) / self.identify_rate
        return self.threshold + self.tail_scale * math.log(max(rarer, 1))

    def __str__(self) -> str:
        if self.false_accept_rate is None or self.identify_rate is None:
            return f"uncalibrated: the threshold {self.threshold:g} was set by hand"
        return "\n".join(
            [
                f"calibrated on {self.n_faces:,} faces of {self.n_people:,} people"
                + ", and tuned to them" * self.tuned
                + f"; {self.n_left_out:,} known images were left out" * bool(self.n_left_out)
                + f"; {self.n_unusable:,} were unusable" * bool(self.n_unusable),
                f"verify: threshold {self.threshold:.4g}, for at most "
                f"{100 * self.false_accept_rate:g}% false accepts; "
                f"expect {self.false_reject_rate:.1%} false rejects",
                f"identify: names at most {100 * self.identify_rate:g}% of strangers, "
                f"among up to {self.most_people:,} people",
            ]
        )


def lowest_rate(n_people: int) -> float:
    """The rule of three, counting as one trial all those that one person makes against another."""
    return 3 / max(n_people * (n_people - 1), 3)


def people_needed(rate: float) -> int:
    """The fewest people whose `lowest_rate` is within `rate`."""
    return math.ceil((1 + math.sqrt(1 + 12 / rate)) / 2 - 1e-9)
