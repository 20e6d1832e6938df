"""Outliers, far clusters and tight tolerances, for every covariance type."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp
from scipy.stats import multivariate_normal
from sklearn.mixture import GaussianMixture

import fastface as ff

each_type = pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])
CENTRES = np.array([[0, 0, 0, 0], [10, 10, 0, 0], [0, 10, 10, 10]])


def clusters(rng, n, dtype="f8"):
    return (CENTRES.repeat(n // 3, 0) + rng.normal(size=(n, 4))).astype(dtype)


def finds_the_clusters(gmm):
    return np.abs(gmm.means_ - CENTRES[:, None]).max(2).min(1).max() < 0.2


@each_type
@pytest.mark.parametrize(
    ("dtype", "value"),
    [("f8", v) for v in (1e4, 99999999, -1e15, 1e30, 1e200, np.finfo("f8").max)]
    + [("f4", v) for v in (9999, 99999999, -1e20, np.finfo("f4").max)],
)
def test_an_outlier_of_any_size_in_any_column_leaves_the_clusters(rng, kind, dtype, value):
    for seed in range(8):
        X = clusters(rng, 3000, dtype)
        X[rng.integers(len(X)), seed % 4] = value
        gmm = ff.GaussianMixture(4, covariance_type=kind, random_state=seed).fit(X)
        assert gmm.converged_
        assert finds_the_clusters(gmm)
        assert gmm.score(X) == pytest.approx(-6.77, abs=0.1)  # the true model's entropy


@pytest.mark.parametrize("kind", ["tied", "spherical"])
@pytest.mark.parametrize("apart", [0.3, 1, 2, 4, 30, 150, 1e4])
@pytest.mark.parametrize(("dtype", "rtol"), [("f4", 1e-5), ("f8", 1e-10)])
def test_many_dimensions_keep_their_digits_however_far_apart(rng, kind, apart, dtype, rtol):
    """Near components are scored by dot products, which would cancel for far ones."""
    gmm = ff.GaussianMixture(16, covariance_type=kind)
    gmm.weights_, gmm.means_ = np.full(16, 1 / 16), rng.normal(0, apart, (16, 64))
    gmm.covariances_ = np.eye(64) if kind == "tied" else np.ones(16)
    X = (gmm.means_.repeat(20, 0) + rng.normal(size=(320, 64))).astype(dtype)
    terms = [multivariate_normal(mean).logpdf(X) for mean in gmm.means_]
    assert_allclose(gmm.score_samples(X), logsumexp(terms, 0) - np.log(16), rtol=rtol)


@each_type
@pytest.mark.parametrize(("dtype", "largest"), [("f4", 1e30), ("f8", 1e250)])
def test_outliers_of_several_sizes_in_more_rows_than_the_start_samples(rng, kind, dtype, largest):
    X = clusters(rng, 60_000, dtype)
    X[7, 0], X[30_000, 1] = largest, -1e5
    X[::20, 3] = 99999999 if kind != "spherical" else X[::20, 3]
    gmm = ff.GaussianMixture(8 if kind != "spherical" else 5, covariance_type=kind, random_state=0)
    assert finds_the_clusters(gmm.fit(X))


@pytest.mark.parametrize("method", ["k-means++", "random", "random_from_data"])
def test_the_other_starts_do_as_well_beside_an_outlier_as_scikit_learns(rng, method):
    X = clusters(rng, 600)
    X[5, 2] = 99999999
    found = [
        sum(
            finds_the_clusters(cls(4, init_params=method, random_state=s).fit(X)) for s in range(20)
        )
        for cls in (ff.GaussianMixture, GaussianMixture)
    ]
    assert found[0] >= found[1] - 3  # the sampling error of 20 seeds


def test_the_start_tells_apart_clusters_that_float32_would_merge(rng):
    X = rng.permutation(np.vstack([clusters(rng, 600), clusters(rng, 600) + 1e10]))
    gmm = ff.GaussianMixture(6, random_state=0).fit(X)
    assert_allclose(gmm.weights_, 1 / 6, atol=1e-6)


def test_an_outlier_whose_variance_overflows_is_a_clear_error(rng):
    X = clusters(rng, 300)
    X[0, 0] = 1e200
    with pytest.raises(ff.InputError, match="too far"):
        ff.GaussianMixture(1).fit(X)


@each_type
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("distance", [30, 150, 3e3, 3e5, 1e12])
def test_clusters_keep_their_accuracy_at_any_distance(every_kernel, rng, kind, dtype, distance):
    means, covariance = np.array([[0.3, 0.1], [distance, -distance / 3]]), np.eye(2)
    if kind in ("full", "tied"):
        covariance[0, 1] = covariance[1, 0] = 0.6
    gmm = ff.GaussianMixture(2, covariance_type=kind)
    gmm.weights_, gmm.means_ = [0.5, 0.5], means
    shapes = {"full": [covariance] * 2, "tied": covariance, "diag": np.ones((2, 2))}
    gmm.covariances_ = shapes.get(kind, np.ones(2))
    X = (means.repeat(100, 0) + rng.normal(size=(200, 2))).astype(dtype)
    terms = [multivariate_normal(mean, covariance).logpdf(X.astype("f8")) for mean in means]
    wanted = logsumexp(terms, 0) - np.log(2)
    assert_allclose(gmm.score_samples(X), wanted, rtol=1e-5 if dtype == "f4" else 1e-10)


@each_type
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_tight_tolerance_is_met_when_scikit_learn_meets_it(rng, kind, dtype):
    X = (0.25 * CENTRES.repeat(300, 0) + rng.normal(size=(900, 4))).astype(dtype)
    start = ff.GaussianMixture(3, covariance_type=kind, max_iter=0, random_state=0).fit(
        X.astype("f8")
    )
    options = {
        f"{name}_init": getattr(start, f"{name}_") for name in ("weights", "means", "precisions")
    }
    options |= {"covariance_type": kind, "tol": 1e-10, "max_iter": 500}
    ours = ff.GaussianMixture(3, **options).fit(X)
    assert ours.converged_
    assert ours.n_iter_ == GaussianMixture(3, **options).fit(X.astype("f8")).n_iter_


@pytest.mark.parametrize("kind", ["full", "tied"])
def test_float32_columns_that_are_collinear_fit_as_in_float64(rng, kind):
    X = 30 * clusters(rng, 900, "f4")
    X = np.column_stack([X, X[:, 0], X[:, 1] + X[:, 2]])
    single, double = (
        ff.GaussianMixture(3, covariance_type=kind, random_state=0).fit(rows).score(rows)
        for rows in (X, X.astype("f8"))
    )
    assert single == pytest.approx(double, abs=1e-4)
