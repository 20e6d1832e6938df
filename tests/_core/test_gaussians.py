"""The mixture kernels of every compiled build against the NumPy reference, on odd shapes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import fastface as ff
from fastface._core import kernels, reference

seeds = st.integers(0, 2**31)
sizes = st.one_of(st.integers(1, 20), st.sampled_from([31, 32, 33, 35, 47, 64, 65, 130]))
lengths = st.one_of(st.integers(1, 70), st.sampled_from([127, 128, 129, 1023, 1025, 2100]))


def parameters(rng, k, dims, offset=0.0):
    means = rng.normal(offset, 2 / np.sqrt(dims), (k, dims))
    return rng.dirichlet(np.full(k, 2.0)), means, rng.uniform(0.5, 2, (k, dims))


@st.composite
def problems(draw):
    rng = np.random.default_rng(draw(seeds))
    k, dims, offset = draw(sizes), draw(sizes), draw(st.sampled_from([0, 1000]))
    X = rng.normal(offset, 1.2, (draw(lengths), dims)).astype(draw(st.sampled_from(["f4", "f8"])))
    return parameters(rng, k, dims, offset), X


def compiled(build):
    with ff.use_kernels(build):
        return kernels()


def twins(build, name, *arguments):
    return getattr(compiled(build), name)(*arguments), getattr(reference, name)(*arguments)


@given(problems())
def test_likelihoods_and_responsibilities(build, problem):
    model, X = problem
    fast, exact = twins(build, "Gaussians", *model)
    assert_allclose(fast.log_likelihood(X), exact.log_likelihood(X), rtol=2e-6, atol=1e-5)
    assert_allclose(fast.responsibilities(X), exact.responsibilities(X), atol=1e-4)


@given(problems())
def test_best_components(build, problem):
    model, X = problem
    fast, exact = twins(build, "Gaussians", *model)
    best, scores = fast.best_components(X)
    assert_allclose(scores, exact.best_components(X)[1], rtol=2e-6, atol=1e-5)
    shares = exact.responsibilities(X)
    assert_allclose(shares[np.arange(len(X)), best], shares.max(1), atol=1e-4)


@given(problems(), st.booleans(), st.booleans(), st.booleans())
def test_statistics(build, problem, weighted, hard, moved):
    model, X = problem
    weights = np.random.default_rng(0).integers(0, 4, len(X)).astype("f4") if weighted else None
    fast, exact = twins(build, "Gaussians", *model)
    if hard:  # a row that two components nearly share may go either way
        keep = np.flatnonzero(fast.best_components(X)[0] == exact.best_components(X)[0])
        X, weights = X[keep], None if weights is None else weights[keep]
    arguments = X, weights, hard, model[1] + 0.5 if moved else None
    sums = zip(fast.statistics(*arguments), exact.statistics(*arguments), strict=True)
    for got, wanted in sums:
        assert_allclose(got, wanted, rtol=1e-4, atol=1e-3)


@given(problems())
def test_statistics_within_spans_of_components(build, problem):
    model, X = problem
    ends = np.random.default_rng(0).integers(0, len(model[0]), (len(X) // 64 + 1, 2))
    arguments = X, None, False, None, (np.sort(ends) + np.array([0, 1])).astype("i4")
    fast, exact = twins(build, "Gaussians", *model)
    for got, wanted in zip(fast.statistics(*arguments), exact.statistics(*arguments), strict=True):
        assert_allclose(got, wanted, rtol=1e-4, atol=1e-3 + 1e-5 * len(X))


@given(problems(), st.sampled_from([1.0, 10.0]), st.integers(1, 3), st.booleans())
def test_adaptation(build, problem, relevance, max_iter, early_stop):
    model, X = problem
    fast, exact = twins(build, "Gaussians", *model)
    arguments = X[:200], relevance, max_iter, early_stop
    for got, wanted in zip(fast.adapt(*arguments), exact.adapt(*arguments), strict=True):
        assert_allclose(got, wanted, rtol=2e-3, atol=5e-3)


@given(seeds, st.integers(1, 12), st.integers(1, 3), sizes, sizes, st.integers(0, 16))
def test_likelihood_ratios(build, seed, k, views, dims, n, shortlist):
    rng = np.random.default_rng(seed)
    fast, exact = twins(build, "Gaussians", *parameters(rng, k * views, dims))
    clients = [np.concatenate(parameters(rng, k, dims), axis=None) for _ in range(seed % 19 + 1)]
    shifts = [(rng.normal(0, 0.2, (k, dims)), rng.uniform(0.8, 1.2, (k, dims)))] * views
    patches = rng.normal(size=(seed % 6 + 1, n, dims))
    arrays = [np.array(values, dtype="f4") for values in (clients, shifts, patches)]
    got, wanted = (twin.likelihood_ratios(*arrays, shortlist) for twin in (fast, exact))
    assert_allclose(got, wanted, rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize(("n", "dims"), [(1, 1), (1, 70), (67, 5)])
def test_no_sample_that_is_not_finite_goes_unnoticed(every_kernel, rng, bad, n, dims):
    model = kernels().Gaussians(*parameters(rng, 5, dims))
    X = rng.normal(size=(n, dims)).astype("f4")
    X[-1, -1] = bad
    for call in (
        model.log_likelihood,
        model.responsibilities,
        model.best_components,
        lambda X: model.statistics(X, None, False),
        lambda X: model.statistics(X, np.zeros(n, "f4"), True),
        lambda X: model.adapt(X, 10, 2, True),
    ):
        with pytest.raises(FloatingPointError):
            call(X)


def test_a_build_refuses_shapes_that_would_overrun_memory(build, rng):
    model = compiled(build).Gaussians(*parameters(rng, 4, 3))
    shifts, patches = np.ones((1, 2, 4, 3), "f4"), np.ones((1, 9, 3), "f4")
    with pytest.raises(ValueError, match="dimension"):
        model.log_likelihood(np.ones((9, 2), "f4"))
    with pytest.raises(ValueError, match="length"):
        model.likelihood_ratios(np.ones((1, 27), "f4"), shifts, patches, 0)
