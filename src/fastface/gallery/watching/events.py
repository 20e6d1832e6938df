"""What `watch` reports."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

Kind = Literal["recognised", "unknown", "poor", "left"]


@dataclass(frozen=True)
class Event:
    """Something that happened to one person in view. It holds no picture.

    Attributes:
        kind: "recognised"; "unknown", which a better view may yet overturn; "poor", if their
            picture is too poor to decide by; or "left", which ends the events of every track.
        track: a number that stays with this person's visit.
        time: seconds from the start of the video.
        frame: the frame's number, from 0.
        box: (left, top, width, height) where the face was last seen.
        name: who they are, or None unless they have been recognised.
        score: that of the decision, for "recognised" and "unknown".
        problems: what is wrong with a poor picture, as `assess` names it.
        advice: what the person can do about it.
    """

    kind: Kind
    track: int
    time: float
    frame: int
    box: tuple[int, int, int, int]
    name: str | None = None
    score: float | None = None
    problems: tuple[str, ...] = ()
    advice: str = ""

    def __str__(self) -> str:
        what = {
            "recognised": f"recognised {self.name}",
            "unknown": "unknown",
            "poor": f"{', '.join(self.problems)}: {self.advice}",
            "left": f"{self.name} left" if self.name else "left",
        }
        return f"{self.time:.1f} s\ttrack {self.track}\t{what[self.kind]}"
