"""`score_samples` against the fastest of JAX, NumPy and scikit-learn, on one thread."""

import itertools
import statistics
from functools import partial

import peers
from threadpoolctl import threadpool_limits

import fastface as ff
from fastface.evaluation.jobs import mixture_and_samples
from fastface.evaluation.timing import measure

ROWS, DIMS, COMPONENTS = (1, 10, 100, 10_000, 1_000_000), (2, 13, 64, 256), (2, 20, 256, 2048)
MOST_WORK = 2e10  # rows × dimensions × components; larger jobs only repeat the same inner loop
MOST_CELLS = 3e8  # rows × components, of which JAX and scikit-learn hold several arrays


def ratio(n, dims, k):
    mixture, X = mixture_and_samples.__wrapped__(n, dims, k)
    gmm = ff.DiagonalGaussianMixture(k)
    gmm.mixture_ = mixture
    calls = {
        "ours": partial(gmm.score_samples, X),
        "JAX": peers.jax_mixture("log_likelihood", mixture, X),
        "NumPy": peers.numpy_mixture("log_likelihood", mixture, X),
        "scikit-learn": partial(peers.sklearn_mixture(mixture).score_samples, X),
    }
    calls["JAX"]()
    # The better of two rounds, since one peer's freeing of gigabytes can slow the next call.
    rounds = [{name: measure(call, 0.07)[0] for name, call in calls.items()} for _ in range(2)]
    times = {name: min(each[name] for each in rounds) for name in calls}
    ours, best = times.pop("ours"), min(times, key=times.get)
    return times[best] / ours, best


if __name__ == "__main__":
    ratios = []
    print("dims × components", *(f"{n:>18,}" for n in ROWS))
    with peers.on_one_cpu(), threadpool_limits(1):
        for dims, k in itertools.product(DIMS, COMPONENTS):
            found = [
                ratio(n, dims, k) for n in ROWS if n * dims * k <= MOST_WORK and n * k <= MOST_CELLS
            ]
            ratios += [value for value, _ in found]
            print(
                f"{dims:>10} × {k:>4}",
                *(f"{value:5.2f} {best:12}" for value, best in found),
                flush=True,
            )
    mean = statistics.geometric_mean(ratios)
    print(f"{len(ratios)} shapes: least {min(ratios):.2f}×, geometric mean {mean:.2f}×")
