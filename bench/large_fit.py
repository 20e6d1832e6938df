"""Memory and time of EM from disk, and what it costs on Dask: python bench/large_fit.py FOLDER.

It writes 2.8 GB into the folder, and removes it afterwards.
"""

import pickle
import sys
import tempfile
import time
import tracemalloc
import warnings
from pathlib import Path

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster
from threadpoolctl import threadpool_limits

import fastface as ff
from fastface.evaluation.jobs import mixture_and_samples

ROWS, BLOCK, ITERATIONS = 20_000_000, 1_000_000, 5


def fit(X, max_iter=ITERATIONS):
    started = time.perf_counter()
    gmm = ff.DiagonalGaussianMixture(32, max_iter=max_iter, tol=0, random_state=0).fit(X)
    return gmm, time.perf_counter() - started


def block(path, first):
    return np.array(np.load(path, mmap_mode="r")[first : first + BLOCK])


def main(path):
    X = np.lib.format.open_memmap(path, "w+", np.float32, (ROWS, 35))
    samples, rng = mixture_and_samples(BLOCK, 35, 32)[1], np.random.default_rng(0)
    for first in range(0, ROWS, BLOCK):
        X[first : first + BLOCK] = samples + 0.1 * rng.standard_normal(samples.shape, np.float32)
    X.flush()
    X = np.load(path, mmap_mode="r")
    fit(X[:1000])
    with threadpool_limits(1):
        for rows in (ROWS // 4, ROWS // 2, ROWS):
            tracemalloc.start()
            local, seconds = fit(X[:rows])
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            print(f"{rows:>10,} rows on one thread: {seconds:5.1f} s, {peak / 1e6:.0f} MB")

    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        layout = {"chunks": ((BLOCK,) * (ROWS // BLOCK), 35), "meta": np.empty((0, 35), "f4")}
        spread = da.map_blocks(lambda block_id: block(path, block_id[0] * BLOCK), **layout)
        spread = client.persist(spread)
        fit(spread, 1)
        (remote, long), (_, short) = fit(spread), fit(spread, 1)
    each = (long - short) / (ITERATIONS - 1)
    print(f"two Dask workers: {each:.2f} s an iteration, {short - each:.1f} s to initialise")
    print(
        f"largest difference from the local means: {np.abs(remote.means_ - local.means_).max():.1e}"
    )
    sizes = (len(pickle.dumps(each)) for each in (local.mixture_, local.mixture_.statistics(X[:9])))
    print("bytes of the model, and of a block's statistics:", *sizes)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory(dir=sys.argv[1]) as folder:
        main(Path(folder, "X.npy"))
