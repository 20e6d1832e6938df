"""Diagonal Gaussian mixtures. Equation numbers are those of the free-parts paper.

`X` is always a C-contiguous (n, dims) array of float32 or float64. A method that takes it
raises `FloatingPointError` if a sample's likelihood is not finite.
"""

from __future__ import annotations

import numpy as np

from fastface._core.arrays import Array, Float32, Float64

BLOCK = 64
_CHUNK_VALUES = 1 << 18


class Gaussians:
    """A mixture, given weights (k,), means (k, dims) and variances (k, dims)."""

    def __init__(self, weights: Float64, means: Float64, variances: Float64) -> None:
        self.weights, self.means, self.variances = weights, means, variances

    def _chunks(self, X: Array) -> list[slice]:
        rows = max(1, _CHUNK_VALUES // self.means.size)
        return [slice(start, start + rows) for start in range(0, max(len(X), 1), rows)]

    def _scores(self, X: Array) -> Float64:
        """The log of each term of eq 1: (n, k)."""
        with np.errstate(all="ignore"):
            constants = np.log(self.weights) - 0.5 * np.log(2 * np.pi * self.variances).sum(1)
            squares = (X[:, None, :] - self.means) ** 2
            scores: Float64 = constants - 0.5 * np.einsum("nkd,kd->nk", squares, 1 / self.variances)
        if not np.isfinite(scores.max(1)).all():
            raise FloatingPointError("a log-likelihood is not finite")
        return scores

    def log_likelihood(self, X: Array) -> Array:
        """The log of eq 1 for each sample: (n,)."""
        return np.concatenate([_log_sum_exp(self._scores(X[rows])) for rows in self._chunks(X)])

    def responsibilities(self, X: Array) -> Array:
        """Each component's occupation probability, gamma: (n, k)."""
        return np.concatenate([_normalize(self._scores(X[rows])) for rows in self._chunks(X)])

    def best_components(self, X: Array) -> tuple[Array, Array]:
        """Each sample's likeliest component, and the log of that term of eq 1: (n,) and (n,)."""
        chunks = (self._scores(X[rows]) for rows in self._chunks(X))
        best, scores = zip(*((s.argmax(1), s.max(1)) for s in chunks), strict=True)
        return np.concatenate(best), np.concatenate(scores)

    def statistics(
        self,
        X: Array,
        weights: Float32 | None,
        hard: bool,
        origins: Float64 | None = None,
        spans: Array | None = None,
    ) -> tuple[Float64, Float64, Float64, float]:
        """Sums of gamma, gamma (x - mean), gamma (x - mean) ** 2 and the log-likelihood.

        With `hard`, a sample belongs to its likeliest component alone. `origins` (k, dims) stand
        in for the means in those sums. `spans` (blocks, 2) of int32 limit each block of `BLOCK`
        samples to the components from its first number up to, and not including, its second.
        """
        counts, total = np.zeros_like(self.weights), 0.0
        first, second = np.zeros_like(self.means), np.zeros_like(self.means)
        for rows in self._chunks(X):
            scores = self._scores(X[rows])
            if spans is not None:
                own = spans[(rows.start + np.arange(len(scores))) // BLOCK]
                numbers = np.arange(len(counts))
                scores[(numbers < own[:, :1]) | (numbers >= own[:, 1:])] = -np.inf
            if hard:
                scores[np.arange(len(counts)) != scores.argmax(1)[:, None]] = -np.inf
            weight = np.ones(len(scores)) if weights is None else weights[rows]
            gamma = _normalize(scores) * weight[:, None]
            deviations = X[rows, None, :] - (self.means if origins is None else origins)
            counts += gamma.sum(0)
            first += np.einsum("nk,nkd->kd", gamma, deviations)
            second += np.einsum("nk,nkd->kd", gamma, deviations**2)
            total += float(weight @ _log_sum_exp(scores))
        return counts, first, second, total

    def adapt(
        self, X: Array, relevance: float, max_iter: int, early_stop: bool
    ) -> tuple[Float64, Float64, Float64]:
        """The weights, means and variances after relevance adaptation to `X`."""
        child = self
        for iteration in range(max_iter):
            counts, first, second, _ = child.statistics(X, None, False)
            counts = np.maximum(counts, 1e-300)[:, None]
            alpha = np.where(counts > 1e-300, counts / (relevance + counts), 0)  # eq 5
            weights = (1 - alpha) * self.weights[:, None] + alpha * counts / counts.sum()  # eq 2
            shift = child.means + first / counts - self.means
            spread = np.maximum(second / counts - (first / counts) ** 2, 1e-9 * self.variances)
            means = self.means + alpha * shift  # eq 3
            variances = (1 - alpha) * (self.variances + alpha * shift**2) + alpha * spread  # eq 4
            if early_stop and iteration > 0 and self._any_strayed(means):
                break
            child = Gaussians(weights[:, 0] / weights.sum(), means, variances)
        return child.weights, child.means, child.variances

    def _any_strayed(self, means: Float64) -> bool:
        """Is some child's mean nearer to another's parent than to its own?"""
        deviations = self.means - self.weights @ self.means
        overall = self.weights @ (self.variances + deviations**2)  # eq 15
        distances = np.array([(self.means - mean) ** 2 @ (1 / overall) for mean in means])  # eq 14
        return bool((distances.min(1) < distances.diagonal()).any())

    def likelihood_ratios(
        self, clients: Float32, shifts: Float32, patches: Float32, shortlist: int
    ) -> Float64:
        """Eq 7 for each client and probe, with this mixture as the world: (clients, probes).

        A row of `clients` is k weights, then the means, then the variances. `shifts` is
        (views, 2, k, dims), offsets then scales, and the world has views * k components.
        `patches` is (probes, n, dims). If `shortlist` is not 0, each patch is scored, in both
        models, on only that many components: its best in the world.
        """
        views, _, k, dims = shifts.shape
        models = [
            Gaussians(
                np.tile(client[:k], views) / views,  # eq 11
                (client[k : k + k * dims].reshape(k, dims) + shifts[:, 0]).reshape(-1, dims),  # 12
                (client[k + k * dims :].reshape(k, dims) * shifts[:, 1]).reshape(-1, dims),  # 13
            )
            for client in clients.astype(np.float64)
        ]
        ratios = np.empty((len(clients), len(patches)))
        for probe, X in enumerate(patches):
            world = self._scores(X)
            picks = np.argsort(-world, axis=1, kind="stable")[:, : shortlist or None]
            baseline = _log_sum_exp(np.take_along_axis(world, picks, 1))
            for client, model in enumerate(models):
                own = _log_sum_exp(np.take_along_axis(model._scores(X), picks, 1))
                ratios[client, probe] = np.mean(own - baseline)  # eqs 6 and 7
        return ratios


def _log_sum_exp(scores: Float64) -> Float64:
    peak = scores.max(1)
    result: Float64 = peak + np.log(np.exp(scores - peak[:, None]).sum(1))
    return result


def _normalize(scores: Float64) -> Float64:
    densities = np.exp(scores - scores.max(1, keepdims=True))
    shares: Float64 = densities / densities.sum(1, keepdims=True)
    return shares
