import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA

import fastface as ff
from fastface.matchers.subspace import principal_subspace


def rows_of(matcher, faces):
    return np.array([matcher.crop(face).ravel() for face in faces], float)


@pytest.mark.parametrize("shape", [(30, 200), (200, 30)])
def test_principal_components_match_scikit_learn(rng, shape):
    rows = (rng.normal(size=shape) * np.geomspace(1, 50, shape[1])).astype("f4")
    (subspace, deviations), theirs = principal_subspace(rows, 10), PCA(10, svd_solver="full")
    assert_allclose(np.abs(subspace.project(rows)), np.abs(theirs.fit_transform(rows)), atol=0.02)
    assert_allclose(deviations**2, theirs.explained_variance_, rtol=1e-4)


@pytest.mark.parametrize(
    ("matcher", "whiten", "metric"),
    [
        (ff.Eigenfaces(20), True, "cosine"),
        (ff.PCAFaces(20), False, "euclidean"),
        (ff.ICAFaces(20), True, "euclidean"),  # architecture II is a rotation of whitened PCA
    ],
    ids=repr,
)
def test_scores_match_scikit_learn_and_scipy(heads, strangers, matcher, whiten, metric):
    pca = PCA(20, whiten=whiten, svd_solver="full").fit(rows_of(matcher, heads))
    vectors = pca.transform(rows_of(matcher, strangers))
    wanted = (metric == "cosine") - cdist(vectors[:3], vectors[3:], metric)
    matcher.fit(heads)
    got = matcher.score_matrix(map(matcher.enroll, strangers[:3]), strangers[3:])
    assert_allclose(got, wanted, atol=2e-3)


def test_lfa_takes_next_the_point_that_the_others_predict_worst(heads):
    matcher = ff.LFAFaces(4, n_modes=15).fit(heads)
    modes = PCA(15, svd_solver="full").fit(rows_of(matcher, heads)).components_
    for n, point in enumerate(matcher.points_):
        known = modes[:, matcher.points_[:n]]
        errors = ((modes - known @ np.linalg.pinv(known) @ modes) ** 2).sum(0)
        assert errors[point] == pytest.approx(errors.max(), rel=1e-3)


def test_default_sizes_shrink_to_the_training_set(heads):
    for cls in (ff.PCAFaces, ff.ICAFaces, ff.LFAFaces, ff.Eigenfaces):
        assert len(cls().fit(heads[:9]).embed(heads[20])) == 8
