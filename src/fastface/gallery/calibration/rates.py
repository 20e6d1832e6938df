"""A site's `Calibration`: for good faces, and for each kind of poor face that is usual there."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from fastface._core import Array
from fastface.faces import FaceSet
from fastface.gallery.calibration.genuine import Genuine
from fastface.gallery.calibration.impostors import Bound, bound
from fastface.gallery.calibration.scoring import Kind, Scored
from fastface.gallery.calibration.site import LEAST_PEOPLE, Site
from fastface.gallery.poor_faces import least_quality
from fastface.gallery.store import Store
from fastface.gallery.thresholds import TAIL_REACH, Calibration, lowest_rate, people_needed
from fastface.matchers import Matcher
from fastface.matchers.interface.batches import Progress


def calibrate(
    store: Store, faces: FaceSet, rates: tuple[float, float], progress: Progress | None
) -> tuple[Matcher, Calibration]:
    """The matcher for this site, and its thresholds for the rates of `verify` and `identify`."""
    matcher = store.settings().matcher
    site = Site.gather(store, matcher, faces, rates[0], progress)
    scored = Scored.of(site, matcher, progress)
    genuine = Genuine(site.shots, scored)

    def calibration_of(chosen: Array, least: Calibration | None = None) -> Calibration:
        return _calibration(scored, genuine, chosen, rates, site.n_enrolled, least)

    good = np.array([bool(shot.quality) for shot in site.shots])
    if len(set(scored.people[good])) < max(people_needed(rates[0]), LEAST_PEOPLE):
        good[:] = True  # the camera is always poor, and a good face is the easier case
    main = calibration_of(good)
    for_poor_faces = {}
    for problems in site.usual:
        chosen = np.array([set(problems) <= set(shot.quality.problems) for shot in site.shots])
        for_poor_faces[problems] = replace(
            calibration_of(chosen, main),
            problems=problems,
            least_quality=least_quality([site.shots[i].quality for i in np.flatnonzero(chosen)]),
        )
    main = replace(
        main,
        n_people=len(set(scored.people)),
        n_faces=len(site.shots),
        n_left_out=site.n_known,
        n_unusable=len(site.unusable),
        n_poor=len(site.poor),
        tuned=scored.matcher.site_ is not None,
        one_sitting=genuine.one_sitting(),
        mismatch_threshold=genuine.mismatch_threshold(),
        for_poor_faces=tuple(for_poor_faces.values()),
        failures=tuple(map(str, site.unusable + site.poor)),
    )
    rules = [for_poor_faces.get(shot.quality.problems, main) for shot in site.shots]
    return scored.matcher, replace(main, mislabelled=genuine.mislabelled(main, rules))


def _calibration(
    scored: Scored,
    genuine: Genuine,
    chosen: Array,
    rates: tuple[float, float],
    n_enrolled: int,
    least: Calibration | None,
) -> Calibration:
    """For the chosen shots. It is never more lenient than `least`."""
    rate, identify_rate = rates
    bounds = _bounds(scored, chosen, rate)
    if least:
        bounds.append(Bound(least.threshold, least.tail_scale))
    threshold, tail_scale = map(max, zip(*bounds, strict=True))
    n_people = len(set(scored.people[chosen]))
    calibration = Calibration(
        threshold,
        false_accept_rate=rate,
        identify_rate=identify_rate,
        tail_scale=tail_scale,
        most_people=int(identify_rate / (lowest_rate(n_people) * TAIL_REACH) + 1e-9),
        n_people=n_people,
        n_faces=int(chosen.sum()),
    )
    if genuine.forecast(chosen, threshold) is None:  # no one has two faces of this kind
        chosen = np.ones_like(chosen)
    calibration = replace(calibration, false_reject_rate=genuine.forecast(chosen, threshold))
    if size := min(n_enrolled or n_people, calibration.most_people):
        misses = genuine.forecast(chosen, calibration.identify_threshold(size), outranked=True)
        calibration = replace(calibration, identify_miss_rate=misses, forecast_size=size)
    return calibration


def _bounds(scored: Scored, chosen: Array, rate: float) -> list[Bound]:
    """One for each kind of template: those made of chosen shots, and the gallery's own."""
    bounds: dict[Kind, Bound] = {}
    real = scored.people[chosen]
    for kind, each in scored.kinds.items():
        rows = np.array([not own or chosen[own[0]] for own in each.sources])
        if rows.any():
            scores = each.scores if chosen.all() else each.scores[np.ix_(rows, chosen)]
            bounds[kind] = bound(scores, each.people[rows], real, rate)
    if several := bounds.get("several"):
        # What faces of different people share grows in a mean of k faces as 1 - 1 / k.
        reached = np.mean([1 - 1 / len(own) for own in scored.kinds["several"].sources])
        growth = max(several.threshold - bounds["single"].threshold, 0) * (1 / reached - 1)
        bounds["several"] = several._replace(threshold=float(several.threshold + growth))
    return list(bounds.values())
