"""Run matchers through a protocol."""

from __future__ import annotations

import copy
import dataclasses
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from fastface._core import Array, checks
from fastface.errors import InputError, InputTypeError, NotEnoughDataError, UnusableFaceError
from fastface.evaluation.protocols import NAMED, Protocol, Split
from fastface.evaluation.results import Evaluation, Result, Run, Timings
from fastface.faces import Face, FaceSet
from fastface.matchers import Matcher
from fastface.matchers.interface.batches import Failure, Progress, attempt, raise_any, usable
from fastface.metrics import Trials

MOST_TRIALS = 100_000_000


def evaluate(
    matchers: Matcher | Iterable[Matcher] | Mapping[str, Matcher],
    faces: Iterable[Face],
    *,
    protocol: str | None = None,
    progress: Progress | None = None,
    **rules: Any,
) -> Evaluation:
    """Measure error rates on people whom the matchers were not trained on.

    An unfitted matcher is copied and trained on each split. A fitted one is used as it is, and is
    refused if it was trained on one of the test images. Unusable faces are counted and left out.

    Args:
        matchers: one, several, or a mapping from the names to print.
        faces: each with a subject.
        protocol: "london", "orl", "orl-adapted", "yaleb" or "cmu", which set the rules below.
        progress: called with a task's name, the steps done and the steps in all.
        **rules: any of the following.

    Keyword Args:
        where: labels that a face needs in order to take part, as for `FaceSet.where`.
        enroll: labels of the faces that make each person's template. By default, it is made of
            the person's first face among the least turned.
        probe: labels of the probes. By default, all faces that are not enrolled.
        enroll_each: make a template of each enrolment face, and probe it with all other faces.
        unordered: with `enroll_each`, try each pair of faces in one order only.
        split: "random" (the default), or "alternate" to train on every second person.
        splits: how many random splits to average over; 3 by default.
        seed: of the first random split; each further split takes the next number.
        train_fraction: the share of the people to train on; a half by default.
        adapt: tune each matcher to the training people with `for_site`.
    """
    if unknown := rules.keys() - {field.name for field in dataclasses.fields(Protocol)}:
        raise InputTypeError(f"evaluate has no option {unknown.pop()!r}")
    start = NAMED[checks.one_of(protocol, "protocol", *NAMED)] if protocol else Protocol()
    plan = dataclasses.replace(start, **{k: v for k, v in rules.items() if v is not None})
    named = _named(matchers)
    trains = plan.adapt or not all(matcher.is_fitted for matcher in named.values())
    given = FaceSet.of(faces)
    splits = plan.divide(plan.chosen(given), trains)
    evaluation = run_splits(named, splits, plan, progress)
    return dataclasses.replace(evaluation, skipped=given.skipped)


def run_splits(
    matchers: Mapping[str, Matcher],
    splits: Sequence[Split],
    plan: Protocol,
    progress: Progress | None = None,
) -> Evaluation:
    """Every matcher on every split, and all on the same faces."""
    faces = FaceSet(dict.fromkeys(face for split in splits for face in split.train + split.test))
    failures: list[Failure] = []
    usable(lambda face: [each.crop(face) for each in matchers.values()], faces, failures, progress)
    while True:
        failed = [failure.face for failure in failures]
        clean = [
            Split(s.train.without(failed), s.test.without(failed), s.impostors) for s in splits
        ]
        try:
            results = _results(matchers, clean, plan, progress)
        except UnusableFaceError as error:  # a face that passed as a crop, and failed later
            if not {failure.face for failure in error.failures} & set(faces.without(failed)):
                raise
            failures.extend(error.failures)
        except NotEnoughDataError as error:
            if not failures:
                raise
            raise NotEnoughDataError(
                f"{error} ({len(failures)} of {len(faces)} faces were unusable, as {failures[0]})"
            ) from error
        else:
            return Evaluation(results, faces, tuple(clean), tuple(failures))


def _results(
    matchers: Mapping[str, Matcher],
    splits: Sequence[Split],
    plan: Protocol,
    progress: Progress | None,
) -> dict[str, Result]:
    results = {}
    for name, matcher in matchers.items():
        runs = []
        for done, split in enumerate(splits):
            if progress:
                progress(name, done, len(splits))
            runs.append(_run(matcher, split, plan))
        if progress:
            progress(name, len(splits), len(splits))
        origin = "fitted model, used as it is" if matcher.is_fitted else "trained on each split"
        if any(run.matcher.site_ is not None for run in runs) and plan.adapt:
            origin = origin.replace(", used as it is", "") + ", tuned on the training people"
        results[name] = Result(name, origin, tuple(runs))
    return results


def _run(matcher: Matcher, split: Split, plan: Protocol) -> Run:
    enrolments, probes = plan.roles(split.test, split.impostors)
    if len(enrolments) * len(probes) > MOST_TRIALS:
        raise InputError(
            f"{len(enrolments):,} templates and {len(probes):,} probes make more than "
            f"{MOST_TRIALS:,} trials; choose fewer with the filters"
        )
    counted = _counted(enrolments, probes, split.impostors)
    if plan.unordered and plan.enroll_each:
        place = {own[0]: i for i, own in enumerate(enrolments)}
        later = np.array([place.get(face, len(place)) for face in probes])
        counted &= np.arange(len(place))[:, None] < later
    if seen := matcher.trained_on(split.test):
        raise InputError(
            f"the model was trained on {len(seen)} of the test images, such as {seen[0].name}; "
            "test it on other people, or evaluate the method untrained (--method)"
        )
    started = time.perf_counter()
    if not matcher.is_fitted:
        matcher = copy.copy(matcher).fit(split.train)
    if plan.adapt:
        matcher = matcher.for_site(split.train)
    trained = time.perf_counter()
    own = {faces[0]: faces for faces in enrolments}
    failures: list[Failure] = []
    templates = attempt(lambda first: matcher.enroll(own[first]), list(own), failures)
    raise_any(each for failure in failures for each in failure.error.failures or [failure])
    enrolled = time.perf_counter()
    scores = matcher.score_matrix(templates.values(), probes)
    scored = time.perf_counter()
    trials = Trials.from_matrix(
        scores,
        [str(face.subject) for face in own],
        [str(face.subject) for face in probes],
        [face.name for face in own],
        [face.name for face in probes],
    )
    timings = Timings(
        trained - started, (enrolled - trained) / len(own), (scored - enrolled) / len(probes)
    )
    return Run(matcher, trials.select(counted.ravel()), FaceSet(own), probes, timings)


def _counted(enrolments: list[list[Face]], probes: FaceSet, impostors: frozenset[str]) -> Array:
    """Which (template, probe) pairs are trials. An image is never tried against itself."""
    claimed = np.array([own[0].subject for own in enrolments], dtype=str)
    real = np.array([face.subject for face in probes], dtype=str)
    genuine = claimed[:, None] == real
    counted: Array = genuine | (np.isin(real, list(impostors)) if impostors else True)
    images = np.array([face.fingerprint for face in probes], dtype=np.uint64)
    for row, own in zip(counted, enrolments, strict=True):
        for face in own:
            row &= images != np.uint64(face.fingerprint)
    if not (counted & genuine).any():
        raise NotEnoughDataError(
            "no test person has both a template and a probe; each needs at least 2 different images"
        )
    if not (counted & ~genuine).any():
        raise NotEnoughDataError("there are no impostor trials; testing needs at least 2 people")
    return counted


def _named(matchers: Matcher | Iterable[Matcher] | Mapping[str, Matcher]) -> dict[str, Matcher]:
    if isinstance(matchers, Mapping):
        pairs = list(matchers.items())
    else:
        listed = list(matchers) if isinstance(matchers, Iterable) else [matchers]
        pairs = [(repr(matcher), matcher) for matcher in listed]
    if not pairs or not all(isinstance(matcher, Matcher) for _, matcher in pairs):
        raise InputTypeError("evaluate needs one or more matchers, such as FreeParts()")
    named: dict[str, Matcher] = {}
    for number, (name, matcher) in enumerate(pairs, 1):
        named[f"{name} #{number}" if name in named else name] = matcher
    return named
