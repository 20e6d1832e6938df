"""Tuning to a site, for the matchers whose score is a dot product."""

from __future__ import annotations

import numpy as np

from fastface._core import Array, Float32
from fastface.errors import NotEnoughDataError
from fastface.matchers.directions import Directions, group_means

_LEAST_IN_VIEW = 6
_SITE_AXES, _UNNAMED_TRUST = 128, 0.13


def site_nuisance(
    vectors: Float32, owners: Array, views: Array, ridge: float, mean_weight: float = 1
) -> Directions:
    """What a site's faces share in each view, and how each person's faces vary there.

    Removing it from the probe alone has the effect of removing half from each side. A direction
    is halved if its variance is `ridge`. What the faces share counts by `mean_weight`.
    """
    if not owners.any():
        raise NotEnoughDataError("tuning to a site needs faces of at least 2 people")
    groups = [views == view for view in np.unique(views)]
    # The mean of too few people would be their own faces, and would count against them.
    groups = [own for own in groups if len(np.unique(owners[own])) >= _LEAST_IN_VIEW]
    shared = np.array(
        [
            group_means(vectors[own], np.unique(owners[own], return_inverse=True)[1]).mean(0)
            * (mean_weight * own.sum() ** 0.5)
            for own in groups or [np.ones(len(views), bool)]
        ],
        np.float32,
    )
    residuals = (vectors - group_means(vectors, owners)[owners])[np.bincount(owners)[owners] > 1]
    # Without names, the means also hold conditions that only some faces share, such as glasses.
    rows = np.vstack([residuals, shared]) if len(residuals) else _UNNAMED_TRUST * shared
    floor = ridge * len(vectors) / len(rows)
    return Directions.of_variance(rows, _SITE_AXES).shrinking(floor, 1)


def at_site(nuisance: Directions, probes: Float32) -> Float32:
    """Probes without a site's nuisance, scaled so that a face still scores the same with itself."""
    tuned = nuisance.removed_from(probes)
    scaled: Float32 = tuned * (np.vecdot(probes, probes) / np.vecdot(probes, tuned))[:, None]
    return scaled
