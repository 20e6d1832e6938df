import os
import signal

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastface as ff
from fastface.mixture.dask_source import DaskSource
from fastface.mixture.training import EM


@pytest.fixture(scope="module")
def X():
    rng = np.random.default_rng(0)
    return (rng.normal(0, 3, (5, 6)) + rng.normal(size=(8000, 5, 6))).reshape(-1, 6).astype("f4")


@pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])
def test_a_cluster_gives_the_local_result(dask_client, X, rng, kind):
    weights = rng.uniform(0, 2, len(X))
    spread = da.from_array(X, chunks=(3001, 4)).persist()
    local, remote = (
        ff.GaussianMixture(5, covariance_type=kind, random_state=0).fit(rows, sample_weight=weights)
        for rows in (X, spread)
    )
    for name in ("weights_", "means_", "covariances_", "lower_bounds_"):
        assert_allclose(getattr(remote, name), getattr(local, name), rtol=1e-5, atol=1e-5)
    assert remote.score(spread) == pytest.approx(local.score(X), abs=1e-5)
    for method in (local.score_samples, local.predict, local.predict_proba):
        assert_array_equal(method(spread).compute(), method(X))


def test_a_worker_killed_in_mid_fit_changes_nothing(dask_client, X):
    source, em = DaskSource(da.from_array(X, chunks=(5000, -1)), None), EM(max_iter=5, tol=0)
    start, killed = em.start(source, 5, seed=0), []

    def kill(iteration, _):
        if iteration == 2:
            killed.append(min(dask_client.run(os.getpid).values()))
            os.kill(killed[0], getattr(signal, "SIGKILL", signal.SIGTERM))

    disturbed = em.refine(source, start, report=kill).mixture
    dask_client.wait_for_workers(2)
    assert killed[0] not in dask_client.run(os.getpid).values()
    assert_array_equal(disturbed.means, em.refine(source, start).mixture.means)


def test_blocks_of_unknown_size_and_a_nan_on_a_worker(dask_client, X):
    spread = da.from_array(X, chunks=(9000, -1))
    gmm = ff.DiagonalGaussianMixture().fit(spread[spread[:, 0] > 0])
    assert_allclose(gmm.means_[0], X[X[:, 0] > 0].mean(0, dtype=float), atol=1e-5)
    spread[20_000, 2] = np.nan
    with pytest.raises(ff.InputError, match=r"NaN, first at index \[20000, 2\]"):
        gmm.fit(spread)
