"""Many adapted models against many recordings."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fastface._core import Array, Float32, Float64
from fastface.mixture.model import Mixture
from fastface.mixture.synthesis import PoseShift


def pack(client: Mixture) -> Float32:
    """A client as one row: its weights, means and variances."""
    parts = client.weights, client.means, client.variances
    row: Float32 = np.concatenate(parts, axis=None, dtype=np.float32)
    return row


class ClientScorer:
    """Scores packed clients of `world`, with both carried to the given views and joined."""

    def __init__(self, world: Mixture, views: Sequence[Mixture] = ()) -> None:
        shifts = [PoseShift.between(world, view) for view in views or [world]]
        self._world = Mixture.concatenate(views or [world])
        self._shifts = np.array([(shift.offset, shift.scale) for shift in shifts], np.float32)

    def ratios(self, clients: Array, recordings: Sequence[Array], shortlist: int | None) -> Float64:
        """The mean log-likelihood ratio of each client on each recording (eq 7)."""
        patches = recordings[0][None] if len(recordings) == 1 else np.array(recordings)
        return self._world.kernel().likelihood_ratios(
            clients, self._shifts, patches, shortlist or 0
        )
