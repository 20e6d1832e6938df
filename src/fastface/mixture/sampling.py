"""A small weighted sample that stands for all the data, drawn in one pass.

This is priority sampling (Duffield, Lund and Thorup, 2007). A row's random number depends only on
its place in the data, so the sample is the same however the rows are cut into chunks.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from fastface._core import Array, Float64
from fastface.mixture.sources import Chunk, Source

Importance = Callable[[Array], Array]


@dataclass(frozen=True)
class Sample:
    """Rows in the data's order, weighted so that their sums estimate those of all `n_rows`."""

    rows: Float64
    weights: Float64
    n_rows: int


@dataclass(frozen=True)
class _Reservoir:
    """The rows of highest priority so far, with their weights and importances."""

    size: int
    n_rows: int
    rows: Array
    weights: Float64
    importances: Float64
    priorities: Float64

    def __add__(self, other: _Reservoir) -> _Reservoir:
        joined = map(np.concatenate, zip(self.arrays(), other.arrays(), strict=True))
        return _Reservoir(self.size, self.n_rows + other.n_rows, *joined).best(self.size)

    def arrays(self) -> tuple[Array, ...]:
        return self.rows, self.weights, self.importances, self.priorities

    def best(self, size: int) -> _Reservoir:
        """A copy of that many rows. Keeping their order means that rounding cannot shuffle them."""
        kept = np.flatnonzero(self.priorities > 0)
        if len(kept) > size:
            kept = np.sort(kept[np.argpartition(-self.priorities[kept], size)[:size]])
        return _Reservoir(size, self.n_rows, *(array[kept] for array in self.arrays()))


def draw(source: Source, size: int, seed: int, importance: Importance | None = None) -> Sample:
    """Up to `size` rows of positive weight, favouring those of high weight and `importance`."""
    drawn = source.total(partial(_draw_chunk, size + 1, seed, importance))
    bar = drawn.priorities.min() if len(drawn.rows) > size else 0  # the best row that is left out
    drawn = drawn.best(size)
    if not np.isfinite(drawn.rows).all():
        source.total(Chunk.require_finite)
    weights = np.maximum(drawn.weights, bar / drawn.importances)
    return Sample(drawn.rows.astype(np.float64), weights, drawn.n_rows)


def _draw_chunk(size: int, seed: int, importance: Importance | None, chunk: Chunk) -> _Reservoir:
    ones = np.broadcast_to(1.0, len(chunk.X))
    weights = ones if chunk.weights is None else chunk.weights
    with chunk.locating_errors():
        importances = ones if importance is None else importance(chunk.X)
    uniform = np.random.Generator(np.random.PCG64(seed).advance(chunk.start)).random(len(ones))
    priorities = weights * importances / (1 - uniform)
    n_rows = int(np.count_nonzero(weights))
    return _Reservoir(size, n_rows, chunk.X, weights, importances, priorities).best(size)
