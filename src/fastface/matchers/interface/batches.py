"""Work on many faces at once, and account for those that cannot be used."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from fastface._core import map_in_threads
from fastface.errors import UnusableFaceError
from fastface.faces import Face

Result = TypeVar("Result")

# Called with a task's name, the steps done and the steps in all.
Progress = Callable[[str, int, int], object]

BATCH = 256


@dataclass(frozen=True)
class Failure:
    """A face that could not be used, and why."""

    face: Face
    error: UnusableFaceError

    def __str__(self) -> str:
        return str(self.error)


def attempt(
    function: Callable[[Face], Result], faces: Sequence[Face], failures: list[Failure]
) -> dict[int, Result]:
    """`function` of each usable face, by its place. The others are added to `failures`."""

    def guarded(face: Face) -> Result | Failure:
        try:
            return function(face)
        except UnusableFaceError as error:
            return Failure(face, error.with_traceback(None))  # a traceback would hold the pixels

    outcomes = map_in_threads(guarded, faces)
    failures.extend(outcome for outcome in outcomes if isinstance(outcome, Failure))
    return {i: outcome for i, outcome in enumerate(outcomes) if not isinstance(outcome, Failure)}


def each_face(function: Callable[[Face], Result], faces: Sequence[Face]) -> list[Result]:
    """`function` of every face, in threads. If some are unusable, one error names them all."""
    failures: list[Failure] = []
    results = attempt(function, faces, failures)
    raise_any(failures)
    return list(results.values())


def usable(
    function: Callable[[Face], Any],
    faces: Sequence[Face],
    failures: list[Failure],
    progress: Progress | None = None,
) -> list[Face]:
    """The faces on which `function` works. Its results are not kept."""
    return [
        batch[i]
        for batch in in_batches(faces, progress)
        for i in attempt(function, batch, failures)
    ]


def in_batches(
    faces: Sequence[Face], progress: Progress | None = None, task: str = "reading faces"
) -> Iterator[Sequence[Face]]:
    """Slices of bounded size, with a report after each."""
    size = BATCH if progress is None else 32
    for start in range(0, len(faces), size):
        yield faces[start : start + size]
        if progress:
            progress(task, min(start + size, len(faces)), len(faces))


def raise_any(failures: Iterable[Failure]) -> None:
    """Raise one error that names each failure, and holds them as `.failures`."""
    listed = tuple(failures)
    if not listed:
        return
    kinds = {type(failure.error) for failure in listed}
    causes = "; ".join(map(str, listed))
    error = (kinds.pop() if len(kinds) == 1 else UnusableFaceError)(
        causes if len(listed) == 1 else f"{len(listed)} faces cannot be used: {causes}"
    )
    error.failures = listed
    raise error
