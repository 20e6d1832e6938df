"""Adaptation, Fisher vectors and likelihood ratios, for every covariance type."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal

import fastface as ff
from fastface.mixture.clients import likelihood_ratios
from fastface.mixture.correlated import FullMixture
from fastface.mixture.model import SphericalMixture


@pytest.fixture
def X(rng):
    return rng.normal(size=(1500, 3)) @ rng.normal(size=(3, 3)) + 2


@pytest.fixture(params=["full", "tied", "diag", "spherical"])
def world(request, X):
    return ff.GaussianMixture(6, covariance_type=request.param, tol=0.1, random_state=0).fit(X)


def matrices(gmm):
    k, dims = gmm.means_.shape
    if gmm.covariance_type in ("full", "tied"):
        return np.broadcast_to(gmm.covariances_, (k, dims, dims))
    return gmm.covariances_.reshape(k, -1, 1) * np.eye(dims)


def terms(gmm, X):
    pairs = zip(gmm.means_, matrices(gmm), strict=True)
    densities = [multivariate_normal(*pair).logpdf(X) for pair in pairs]
    return np.column_stack(densities) + np.log(gmm.weights_)


@pytest.mark.parametrize("update", ["m", "w", "v", "mv", "vwm"])
def test_adaptation_moves_what_is_asked_as_reynolds_has_it(world, X, update):
    X = 1.3 * X[:100] + 0.5
    gamma = softmax(terms(world, X), 1)
    n = gamma.sum(0)
    alpha = n / (n + 16)
    weights = (1 - alpha) * world.weights_ + alpha * n / n.sum()
    means = (16 * world.means_ + gamma.T @ X) / (n + 16)[:, None] if "m" in update else world.means_
    seen, moves = X[:, None] - means, means - world.means_
    sums = np.einsum("nk,nki,nkj->kij", gamma, seen, seen)
    sums += 16 * (matrices(world) + np.einsum("ki,kj->kij", moves, moves))
    full = sums / (n + 16)[:, None, None]
    diag = full.diagonal(0, 1, 2)
    wanted = {
        "full": full,
        "tied": sums.sum(0) / (n + 16).sum(),
        "diag": diag,
        "spherical": diag.mean(1),
    }

    client = world.adapt(X, relevance=16, update=update)
    assert_allclose(client.means_, means, atol=1e-7)
    if "w" in update:
        assert_allclose(client.weights_, weights / weights.sum(), atol=1e-7)
    else:
        assert_array_equal(client.weights_, world.weights_)
    if "v" in update:
        assert_allclose(client.covariances_, wanted[world.covariance_type], atol=1e-7)
    else:
        assert_array_equal(client.covariances_, world.covariances_)


def test_every_family_stops_early_as_the_diagonal_one_does():
    X, start = np.repeat([[1.5], [-3.0]], 200, axis=0), ([0.5, 0.5], [[0.0], [4.0]])
    wanted = ff.Mixture(*start, [[1], [1]]).adapt(X, max_iter=9).means
    for mixture in (FullMixture(*start, [[[1]], [[1]]]), SphericalMixture(*start, [1, 1])):
        assert_allclose(mixture.adapt(X, max_iter=9).means, wanted, atol=1e-7)


@pytest.mark.parametrize("update", ["m", "wmv"])
@pytest.mark.parametrize("shortlist", [1, 3, None])
def test_ratios_are_taken_on_the_worlds_best_components(world, X, update, shortlist):
    clients = [world.adapt(X[:200] + shift, update=update) for shift in (-1, 0.3, 1)]
    recordings = [X[:1], X[:1300] + 1, X[:70].astype("f4"), X[70:200].tolist()]
    wanted = np.empty((3, 4))
    for column, rows in enumerate(recordings):
        picks = np.argsort(-terms(world, rows))[:, :shortlist]
        own = [np.take_along_axis(terms(gmm, rows), picks, 1) for gmm in (world, *clients)]
        scores = logsumexp(own, 2).mean(1)
        wanted[:, column] = scores[1:] - scores[0]
    assert_allclose(world.likelihood_ratios(clients, recordings, shortlist), wanted, atol=1e-9)


def test_many_long_recordings_score_as_they_do_alone(world, X):
    clients = [world.adapt(X + 1).mixture_]
    recordings = [np.tile(X + shift, (9, 1)).astype("f4") for shift in (0, 1, 2)]
    alone = [world.likelihood_ratios(clients, [rows[: len(X)]]) for rows in recordings]
    assert_allclose(
        likelihood_ratios(world.mixture_, clients, recordings), np.hstack(alone), atol=1e-5
    )


def test_a_fisher_vector_is_the_whitened_gradient(X):
    world = ff.DiagonalGaussianMixture(4, random_state=0).fit(X)
    X = 1.2 * X[:50]
    gamma, roots = softmax(terms(world, X), 1)[:, :, None], np.sqrt(world.weights_)[:, None]
    z = (X[:, None] - world.means_) / np.sqrt(world.covariances_)
    parts = gamma - roots**2, gamma * z, gamma * (1 - z**2) / np.sqrt(2)
    wanted = np.concatenate([part.mean(0) / roots for part in parts], axis=None)
    assert_allclose(world.fisher_vector(X), wanted, atol=1e-10)
    improved = np.sign(wanted) * np.sqrt(np.abs(wanted) / np.abs(wanted).sum())
    assert_allclose(world.fisher_vector(X, improved=True), improved, atol=1e-8)


def test_scikit_image_accepts_the_estimator_and_agrees(X):
    feature = pytest.importorskip("skimage.feature")
    world = ff.DiagonalGaussianMixture(4, random_state=0).fit(X)
    assert_allclose(world.fisher_vector(X[:50]), feature.fisher_vector(X[:50], world), atol=1e-10)


def test_fisher_vectors_of_the_models_own_samples_are_white(world, rng):
    world.means_ = 100 * world.means_  # the closed form is exact for components that lie apart
    X = rng.permutation(world.sample(20_000)[0])
    vectors = np.array([world.fisher_vector(rows)[6:] for rows in np.split(X, 500)])
    assert vectors.shape[1] == world._n_parameters() - 5
    assert_allclose(40 * vectors.T @ vectors / 500, np.eye(vectors.shape[1]), atol=0.35)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda w, X: w.adapt(X, update="c"), '"w", "m" and "v"'),
        (lambda w, X: w.adapt(X, update=""), "one or more"),
        (lambda w, X: w.fisher_vector(X[:0]), "at least 1 sample"),
        (lambda w, X: likelihood_ratios(w, w, [X]), "clients must be a list"),
        (lambda w, X: likelihood_ratios(w, [w], X), "recordings must be a list"),
        (lambda w, X: likelihood_ratios(w, [X], [X]), "a client must be a mixture"),
        (lambda w, X: likelihood_ratios(w, [w.concatenate([w, w])], [X]), "client 0"),
        (lambda w, X: likelihood_ratios(w, [w], [X, X[:0]]), "recording 1 has no rows"),
        (lambda w, X: likelihood_ratios(w, [w], [X, X * np.nan]), "recording 1.*NaN"),
        (lambda w, X: likelihood_ratios(w, [w], [X], 0), "shortlist"),
    ],
)
def test_bad_input_names_its_cause(X, call, cause):
    with pytest.raises(ff.FastFaceError, match=cause):
        call(ff.Mixture([1], [[0, 0, 0]], [[1, 1, 1]]), X)


def test_scoring_needs_neither_scikit_learn_nor_scipy():
    program = """
import sys, numpy as np
from fastface.mixture.correlated import FullMixture
from fastface.mixture.clients import likelihood_ratios
world, X = FullMixture([0.5, 0.5], np.eye(2), [np.eye(2)] * 2), np.ones((9, 2))
likelihood_ratios(world, [world.adapt(X)], [X], 1), world.fisher_vector(X)
assert not {"sklearn", "scipy"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)
