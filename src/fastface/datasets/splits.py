"""Divisions of a set by person, so that nobody is on both sides."""

from __future__ import annotations

import numpy as np

from fastface.faces.face_set import FaceSet


def shuffled(subjects: list[str], seed: int) -> list[str]:
    """The subjects in the order of `default_rng(seed).permutation(sorted(subjects))`."""
    ordered = sorted(subjects)
    return [ordered[i] for i in np.random.default_rng(seed).permutation(len(ordered))]


def split(faces: FaceSet, first: list[str]) -> tuple[FaceSet, FaceSet]:
    """The faces of the given people, and those of all others."""
    chosen = faces.where(subject=first)
    return chosen, faces.without(chosen)


def folds(faces: FaceSet, n_folds: int, seed: int = 0) -> list[tuple[FaceSet, FaceSet]]:
    """(held-out, remaining) faces for each fold. Every person is held out once."""
    people = shuffled(faces.subjects, seed)
    return [split(faces, people[fold::n_folds]) for fold in range(n_folds)]
