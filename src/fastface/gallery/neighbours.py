"""Each of many probes' nearest template, without comparing every pair when there are too many."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastface._core import Array
from fastface.matchers.interface.base import Matcher

_MOST_TO_SEARCH_WHOLE = 8192
_CELLS, _CELLS_SEARCHED = 512, 24
_MOST_SCORES = 1 << 22  # in memory at once


class Neighbours:
    """Numbered templates, in an inverted file that needs nothing of a matcher but its scores.

    Each template lies in the cell of the pivot face that it is most like, and a probe searches
    only its best few cells. With few probes or few templates there is one cell, and it is exact.

    Args:
        matcher: whose templates these are.
        probes: the first probes to come, some of which become the pivots.
        size: the number of templates to come.
    """

    def __init__(self, matcher: Matcher, probes: list[Any], size: int) -> None:
        self._matcher = matcher
        whole = size <= _MOST_TO_SEARCH_WHOLE or len(probes) < _CELLS
        self._pivots = [] if whole else probes[:: len(probes) // _CELLS][:_CELLS]
        self._cells: list[list[tuple[Array, Array]]] = [[] for _ in self._pivots or [None]]

    def add(self, vectors: Array, numbers: Array) -> None:
        """Take in templates (n, length) and their numbers (n,)."""
        if not self._pivots or not len(vectors):
            self._cells[0] += [(vectors, numbers)] if len(vectors) else []
            return
        for cell, rows in _grouped(self._best_cells(vectors, 1)):
            parts = [*self._cells[cell], (vectors[rows], numbers[rows])]
            held, their_numbers = map(np.concatenate, zip(*parts, strict=True))
            self._cells[cell] = [(held, their_numbers)]

    def nearest(self, probes: list[Any], before: Array, but: Array) -> tuple[Array, Array]:
        """Each probe's best template whose number is under `before` and is not `but`.

        Returns their numbers and their scores, which are minus infinity where there is none.
        """
        best, best_scores = np.full(len(probes), -1), np.full(len(probes), -np.inf)
        cells = np.zeros((len(probes), 1), int)
        if self._pivots:
            own = np.array([self._matcher.template_vector([each]) for each in probes])
            cells = self._best_cells(own, _CELLS_SEARCHED)
        for cell, places in _grouped(cells):
            asking, step = [probes[i] for i in places.tolist()], _MOST_SCORES // len(places) + 1
            for vectors, numbers in self._cells[cell]:
                for start in range(0, len(vectors), step):
                    part = numbers[start : start + step, None]
                    scores = self._matcher.checked_compare(vectors[start : start + step], asking)
                    allowed = (part < before[places]) & (part != but[places])
                    scores = np.where(allowed, scores, -np.inf)
                    top = scores.max(0)
                    better = np.flatnonzero(top > best_scores[places])
                    best[places[better]] = part[scores[:, better].argmax(0), 0]
                    best_scores[places[better]] = top[better]
        return best, best_scores

    def _best_cells(self, vectors: Array, n: int) -> Array:
        """(templates, n)."""
        step, found = _MOST_SCORES // _CELLS, []
        for start in range(0, len(vectors), step):
            scores = self._matcher.checked_compare(vectors[start : start + step], self._pivots)
            found.append(scores.argmax(1)[:, None] if n == 1 else scores.argpartition(-n)[:, -n:])
        return np.concatenate(found)


def _grouped(cells: Array) -> list[tuple[int, Array]]:
    """Each cell that occurs in (items, n), with the items that have it."""
    order = np.argsort(cells, axis=None, kind="stable")
    used, starts = np.unique(cells.ravel()[order], return_index=True)
    return list(zip(used.tolist(), np.split(order // cells.shape[1], starts[1:]), strict=True))
