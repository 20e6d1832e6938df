"""Thresholds from a site's faces, such that the rate holds for people who were not among them."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from fastface._core import Array
from fastface.datasets.splits import shuffled
from fastface.errors import NotEnoughDataError
from fastface.faces import Face, FaceSet
from fastface.gallery.decisions import TAIL_REACH, Calibration, lowest_rate, people_needed
from fastface.matchers import Matcher
from fastface.matchers.interface.batches import Failure, Progress, each_face
from fastface.metrics import Trials, threshold_bound

LEAST_PEOPLE = 4
LEAST_TO_TUNE = 8
MOST_PEOPLE = 1200
_MOST_FACES, _MOST_OF_ONE = 2400, 12
_GROUPS = 5
_IN_TEMPLATE = 5
_CONFIDENCE = 0.9
_TAIL_SHARE, _TAIL_LEAST, _TAIL_MOST = 0.05, 10, 500


@dataclass(frozen=True)
class _Templates:
    """Templates of one kind. `sources` are the places of the site faces that each was made of."""

    vectors: Array
    subjects: list[str]
    sources: list[list[int]]


def calibrate(
    matcher: Matcher,
    faces: FaceSet,
    failures: Sequence[Failure],
    enrolled: Sequence[tuple[str, Array]],
    enrolled_images: set[int],
    rates: tuple[float, float],
    progress: Progress | None,
) -> tuple[Matcher, Calibration]:
    """The matcher for this site, and its thresholds for the rates of `verify` and `identify`."""
    rate, identify_rate = rates
    people, left_out = _fresh(faces, matcher, enrolled_images)
    unusable = {f"unusable, as {failures[0]}": len(failures)} if failures else {}
    _require_support(len(people), rate, left_out | unusable)
    site = _bounded(people)
    kinds = _templates(matcher, site, enrolled)
    tuned = matcher.for_site(site) if len(people) >= LEAST_TO_TUNE else matcher
    trials = _score(matcher, tuned is not matcher, site, kinds, progress)

    genuine = [each.genuine for each in trials.values() if each.is_genuine.any()]
    bounds = {kind: threshold_bound(each, rate, _CONFIDENCE) for kind, each in trials.items()}
    if "several" in kinds:
        # What faces of different people share grows in a mean of k faces as 1 - 1 / k.
        reached = np.mean([1 - 1 / len(own) for own in kinds["several"].sources])
        bounds["several"] += max(bounds["several"] - bounds["single"], 0) * (1 / reached - 1)
    threshold = float(max(bounds.values()))
    n_people = len(site.subjects)
    return tuned, Calibration(
        threshold,
        false_accept_rate=rate,
        false_reject_rate=float(np.mean(np.concatenate(genuine) < threshold)),
        identify_rate=identify_rate,
        tail_scale=max(_tail_scale(each.impostor) for each in trials.values()),
        most_people=int(identify_rate / (lowest_rate(n_people) * TAIL_REACH) + 1e-9),
        n_people=n_people,
        n_faces=len(site),
        n_left_out=sum(left_out.values()),
        n_unusable=len(failures),
        tuned=tuned is not matcher,
    )


def _fresh(
    faces: FaceSet, matcher: Matcher, enrolled_images: set[int]
) -> tuple[dict[str, list[Face]], dict[str, int]]:
    """Each person's faces, without the images that would flatter the rates; and those, counted."""
    faces.by_subject()
    images = each_face(lambda face: face.fingerprint, faces)
    trained, seen, kept = set(matcher.trained_on(faces)), set(), []
    left_out = {"enrolled": 0, "used in training the model": 0, "duplicates": 0}
    for face, image in zip(faces, images, strict=True):
        causes = (image in enrolled_images, face in trained, image in seen)
        if any(causes):
            left_out[list(left_out)[causes.index(True)]] += 1
        else:
            kept.append(face)
        seen.add(image)
    return FaceSet(kept).by_subject(), left_out


def _require_support(n_people: int, rate: float, left_out: Mapping[str, int]) -> None:
    needed = max(people_needed(rate), LEAST_PEOPLE)
    if needed <= min(n_people, MOST_PEOPLE):
        return
    best = lowest_rate(min(n_people, MOST_PEOPLE))
    step = 10 ** (math.floor(math.log10(best)) - 1)
    supported = f"{math.ceil(best / step - 1e-9) * step:.2g} at best"
    reasons = ", ".join(f"{count:,} {cause}" for cause, count in left_out.items() if count)
    raise NotEnoughDataError(
        f"a false-accept rate of {rate:g} needs faces of at least {needed:,} people, enrolled or "
        f"not; these {n_people:,} support {supported if n_people >= LEAST_PEOPLE else 'none'}"
        + f", as calibration uses at most {MOST_PEOPLE:,}" * (needed > MOST_PEOPLE)
        + f" (images left out: {reasons})" * bool(reasons)
    )


def _bounded(people: Mapping[str, list[Face]]) -> FaceSet:
    """A random few of each person's faces, so that time is bounded and no one counts for most."""
    chosen = sorted(shuffled(list(people), seed=0)[:MOST_PEOPLE])
    most, rng = min(_MOST_FACES // len(chosen), _MOST_OF_ONE), np.random.default_rng(0)
    return FaceSet(
        people[name][place]
        for name in chosen
        for place in np.sort(rng.permutation(len(people[name]))[:most])
    )


def _templates(
    matcher: Matcher, site: FaceSet, enrolled: Sequence[tuple[str, Array]]
) -> dict[str, _Templates]:
    """Templates of one face, of several, and the gallery's own, perhaps from another camera."""
    features = each_face(matcher.extract, site)
    subjects = [str(face.subject) for face in site]
    places: dict[str, list[int]] = {}
    for place, subject in enumerate(subjects):
        places.setdefault(subject, []).append(place)
    several = [own[:_IN_TEMPLATE] for own in places.values() if len(own) > 1]
    known = places.keys() & {name for name, _ in enrolled}
    if len(several) < LEAST_PEOPLE and not (matcher.averages_scores and (several or known)):
        raise NotEnoughDataError(
            f"calibration needs 2 different images of each of at least {LEAST_PEOPLE} people, "
            f"besides those enrolled, but has them of {len(several)}"
        )

    def made_of(sources: list[list[int]]) -> _Templates:
        vectors = [matcher.template_vector([features[i] for i in own]) for own in sources]
        return _Templates(np.array(vectors), [subjects[own[0]] for own in sources], sources)

    kinds = {"single": made_of([[place] for place in range(len(site))])}
    if not matcher.averages_scores:
        kinds["several"] = made_of(several)
    if enrolled:
        names, vectors = zip(*enrolled, strict=True)
        kinds["enrolled"] = _Templates(np.array(vectors), list(names), [[] for _ in names])
    return kinds


def _score(
    matcher: Matcher,
    tunes: bool,
    site: FaceSet,
    kinds: Mapping[str, _Templates],
    progress: Progress | None,
) -> dict[str, Trials]:
    """Each kind's trials, every one scored by a matcher that was tuned on neither of its people."""
    subjects = [str(face.subject) for face in site]
    scores = {kind: np.zeros((len(each.vectors), len(site))) for kind, each in kinds.items()}
    rounds = list(_rounds(site.subjects)) if tunes else [[]]
    for done, tuned_on in enumerate(rounds):
        if progress:
            progress("calibrating", done, len(rounds))
        tuned = matcher.for_site(site.where(subject=tuned_on)) if tunes else matcher
        columns = np.flatnonzero(~np.isin(subjects, tuned_on))
        features = each_face(tuned.extract, [site[column] for column in columns.tolist()])
        for kind, templates in kinds.items():
            if len(rows := np.flatnonzero(~np.isin(templates.subjects, tuned_on))):
                block = tuned.checked_compare(templates.vectors[rows], features)
                scores[kind][np.ix_(rows, columns)] = block
    trials = {}
    for kind, templates in kinds.items():
        counted = np.ones(scores[kind].shape, bool)
        for row, sources in zip(counted, templates.sources, strict=True):
            row[sources] = False
        every = Trials.from_matrix(scores[kind], templates.subjects, subjects)
        trials[kind] = every.select(counted.ravel())
    return trials


def _rounds(people: list[str]) -> Iterator[list[str]]:
    """Whom to tune on, so that any two people are left out together at least once."""
    order = shuffled(people, seed=0)
    for held in combinations(range(_GROUPS), 2):
        yield [name for place, name in enumerate(order) if place % _GROUPS not in held]


def _tail_scale(impostor: Array) -> float:
    """The mean excess of the highest scores, which is the scale of an exponential tail."""
    n = min(max(int(len(impostor) * _TAIL_SHARE), _TAIL_LEAST), _TAIL_MOST, len(impostor) - 1)
    top = np.partition(impostor, -n - 1)[-n - 1 :]
    return float(np.mean(top[1:] - top[0])) if n else 0.0
