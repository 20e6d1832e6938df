"""From impostor scores to a threshold and the tail above it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fastface._core import Array

_STANDARD_ERRORS = 1.0
_TAIL_SHARE, _TAIL_LEAST, _TAIL_MOST = 0.05, 10, 500


class Bound(NamedTuple):
    """A threshold, and the rise in it that makes false accepts e times rarer."""

    threshold: float
    tail_scale: float


def bound(scores: Array, claimed: Array, real: Array, rate: float) -> Bound:
    """The threshold for a false-accept rate among other people than these.

    Args:
        scores: (templates, probes).
        claimed: the number of each template's person.
        real: that of each probe's.
        rate: the share of impostor trials that may pass.

    Trials that share a person are not independent, so the rate's sampling error comes from how the
    false accepts are spread over people. The threshold leaves room for that error, and no more.
    """
    impostor = claimed[:, None] != real
    values = scores[impostor]
    n_tail = min(max(int(len(values) * _TAIL_SHARE), _TAIL_LEAST), _TAIL_MOST, len(values) - 1)
    n_top = max(n_tail, int(rate * len(values))) + 1
    values.partition(-n_top)
    top = np.sort(values[-n_top:])[::-1]

    def by_person(trials: Array) -> Array:
        size = max(claimed.max(), real.max()) + 1
        return np.bincount(claimed, trials.sum(1), size) + np.bincount(real, trials.sum(0), size)

    accepted = by_person(impostor & (scores >= top[int(rate * len(values))]))
    trials = by_person(impostor)
    relative_error = 2 * np.linalg.norm(accepted / accepted.sum() - trials / trials.sum())
    allowed = int(rate * len(values) / (1 + _STANDARD_ERRORS * relative_error))
    tail_scale = float(np.mean(top[:n_tail] - top[n_tail])) if n_tail else 0.0
    return Bound(float(np.nextafter(top[allowed], np.inf)), tail_scale)
