"""From impostor scores to the thresholds for some rates, and the tail above them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastface._core import Array, Float64

_STANDARD_ERRORS = 1.0
_TAIL_WIDTH = 1.5  # times as many scores as pass the last threshold
_TAIL_LEAST = 20


class Bounds(NamedTuple):
    """A threshold for each rate, and the rise past the last that makes accepts e times rarer."""

    thresholds: Float64
    tail_scale: float


def bounds(scores: Array, claimed: Array, real: Array, rates: Sequence[float]) -> Bounds:
    """The thresholds for some false-accept rates among other people than these.

    Args:
        scores: (templates, probes).
        claimed: the number of each template's person.
        real: that of each probe's.
        rates: shares of the impostor trials that may pass, the highest first.

    Trials that share a person are not independent, so a rate's sampling error comes from how the
    false accepts are spread over people. A threshold leaves room for that error, and no more.
    """
    impostor, size = claimed[:, None] != real, max(claimed.max(), real.max()) + 1
    values = scores[impostor]
    n_tail = min(max(int(_TAIL_WIDTH * rates[-1] * len(values)), _TAIL_LEAST), len(values) - 1)
    n_top = max(n_tail, int(rates[0] * len(values))) + 1
    values.partition(-n_top)
    rows, columns = np.nonzero((scores >= values[-n_top]) & impostor)
    order = np.argsort(-scores[rows, columns])
    rows, columns = rows[order], columns[order]
    top = scores[rows, columns].astype(np.float64)
    trials = np.bincount(claimed, impostor.sum(1), size) + np.bincount(real, impostor.sum(0), size)

    thresholds = []
    for rate in rates:
        passing = slice(int(rate * len(values)) + 1)
        accepted = np.bincount(
            np.append(claimed[rows[passing]], real[columns[passing]]), None, size
        )
        relative_error = 2 * np.linalg.norm(accepted / accepted.sum() - trials / trials.sum())
        thresholds.append(top[int(rate * len(values) / (1 + _STANDARD_ERRORS * relative_error))])
    tail_scale = float(np.mean(top[:n_tail] - top[n_tail])) if n_tail else 0.0
    return Bounds(np.nextafter(thresholds, np.inf), tail_scale)
