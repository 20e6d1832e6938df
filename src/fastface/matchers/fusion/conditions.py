"""Estimate the light, the expression or any other labelled factor of a face (section 2.1.3)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastface._core import Array, Float32
from fastface.datasets import FaceSet
from fastface.errors import InputError, NotEnoughDataError
from fastface.matchers.encoding import storable
from fastface.matchers.subspace import Subspace, principal_subspace

MOST_CONDITIONS = 32
_N_COMPONENTS = 100


@storable
@dataclass(frozen=True, eq=False)
class ConditionEstimator:
    """A linear SVM for each factor on PCA coefficients, folded into one map from the pixels.

    `margins` gives a value for every condition of every factor, to which `intercepts` is added.
    """

    n_conditions: list[int]
    margins: Subspace
    intercepts: Float32

    @classmethod
    def fit(cls, rows: Float32, truth: Array, n_conditions: list[int]) -> ConditionEstimator:
        """Learn from crops (faces, pixels) and their conditions' numbers (faces, factors)."""
        from sklearn.svm import LinearSVC

        principal, deviations = principal_subspace(rows, _N_COMPONENTS)
        # Half-way to whitening: expressions lie in small components, and noise in the smallest.
        principal = principal.then(np.diag(1 / np.sqrt(deviations * deviations.sum())))
        coefficients = principal.project(rows)
        weights, intercepts = [], []
        for labels, n in zip(truth.T, n_conditions, strict=True):
            own, bias = np.zeros((n, len(deviations))), np.full(n, -1e9)  # absent ones never win
            present = np.unique(labels)
            if len(present) == 1:
                bias[present] = 0
            else:
                svm = LinearSVC(dual=False).fit(coefficients, labels)
                signs = np.array([-1, 1] if len(present) == 2 else [1])
                own[present], bias[present] = signs[:, None] * svm.coef_, signs * svm.intercept_
            weights.append(own)
            intercepts.append(bias)
        margins = principal.then(np.concatenate(weights))
        return cls(n_conditions, margins, np.concatenate(intercepts, dtype=np.float32))

    def estimate(self, rows: Array) -> Array:
        """The numbers of the likeliest conditions: (faces, factors)."""
        margins = self.margins.project(rows) + self.intercepts
        ends = np.cumsum(self.n_conditions).tolist()
        best = [
            margins[:, end - n : end].argmax(1)
            for end, n in zip(ends, self.n_conditions, strict=True)
        ]
        return np.array(best).T


def true_conditions(faces: FaceSet, factors: Sequence[str]) -> tuple[dict[str, list[Any]], Array]:
    """Each factor's conditions in order of appearance, and their numbers (faces, factors)."""
    conditions, numbers = {}, np.zeros((len(faces), len(factors)), int)
    for column, factor in enumerate(factors):
        conditions[factor] = values = faces.values(factor)
        if unlabelled := [face for face in faces if face.label(factor) is None]:
            raise InputError(f"{unlabelled[0].name} has no label {factor!r}, which training needs")
        if len(values) < 2:
            raise NotEnoughDataError(f"{factor!r} needs at least 2 conditions, but has {values}")
        if len(values) > MOST_CONDITIONS:
            raise InputError(
                f"{factor!r} has {len(values)} conditions; group them into at most {MOST_CONDITIONS}"
            )
        numbers[:, column] = [values.index(face.label(factor)) for face in faces]
    return conditions, numbers


def indicators(numbers: Array, n_conditions: Sequence[int]) -> Array:
    """(faces, all conditions), with a one at each factor's condition."""
    marks = np.zeros((len(numbers), sum(n_conditions)))
    np.put_along_axis(marks, numbers + np.cumsum([0, *n_conditions], dtype=int)[:-1], 1, axis=1)
    return marks
