"""Gaussian mixtures. Equation numbers are those of the free-parts paper.

`X` is always a C-contiguous (n, dims) array of float32 or float64. A method that takes it
raises `FloatingPointError` if a sample's likelihood is not finite. The compiled twins exist in
float32 and, under `Kernels.double`, in float64; they take weights, clients and shifts in that type.
"""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np

from fastface._core.arrays import Array, Float64

BLOCK = 64
MOST_SHORTLIST = 64
_CHUNK_VALUES = 1 << 18


class Components(ABC):
    """What every form of mixture can do, given the log of each weighted density."""

    means: Float64

    @abstractmethod
    def _terms(self, deviations: Float64) -> Float64:
        """The log of each term of eq 1, (n, k), from samples less means, (n, k, dims)."""

    def _chunks(self, X: Array) -> list[slice]:
        rows = max(1, _CHUNK_VALUES // self.means.size)
        return [slice(start, start + rows) for start in range(0, max(len(X), 1), rows)]

    def _scores(self, X: Array) -> Float64:
        with np.errstate(all="ignore"):
            scores: Float64 = np.fmax(self._terms(X[:, None, :] - self.means), -np.inf)
        if not np.isfinite(scores.max(1)).all():
            raise FloatingPointError("a log-likelihood is not finite")
        return scores

    def log_densities(self, X: Array) -> Array:
        """The log of each term of eq 1: (n, k)."""
        return np.concatenate([self._scores(X[rows]) for rows in self._chunks(X)])

    def log_likelihood(self, X: Array) -> Array:
        """The log of eq 1 for each sample: (n,)."""
        return np.concatenate([log_sum_exp(self._scores(X[rows])) for rows in self._chunks(X)])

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
        weights: Array | None,
        hard: bool,
        origins: Float64 | None = None,
        spans: Array | None = None,
        moments: str = "diagonal",
    ) -> tuple[Float64, Float64, Float64, float]:
        """Sums of gamma, gamma (x - mean), gamma (x - mean) ** 2 and the log-likelihood.

        With `hard`, a sample belongs to its likeliest component alone. `origins` (k, dims) stand
        in for the means in those sums. `spans` (blocks, 2) of int32 limit each block of `BLOCK`
        samples to the components from its first number up to, and not including, its second.
        The squares are (k, dims) for "diagonal" `moments`, outer products (k, dims, dims) for
        "full", and their sum (1, dims, dims) for "pooled".
        """
        k, dims = self.means.shape
        counts, first, total = np.zeros(k), np.zeros((k, dims)), 0.0
        second = np.zeros((k, dims) if moments == "diagonal" else (k, dims, dims))
        for rows in self._chunks(X):
            scores = self._scores(X[rows])
            if spans is not None:
                own = spans[(rows.start + np.arange(len(scores))) // BLOCK]
                scores[(np.arange(k) < own[:, :1]) | (np.arange(k) >= own[:, 1:])] = -np.inf
            if hard:
                scores[np.arange(k) != scores.argmax(1)[:, None]] = -np.inf
            weight = np.ones(len(scores)) if weights is None else weights[rows]
            gamma = _normalize(scores) * weight[:, None]
            with np.errstate(all="ignore"):
                deviations = X[rows, None, :] - (self.means if origins is None else origins)
                weighted = gamma[:, :, None] * deviations
                if moments == "diagonal":
                    second += np.einsum("nkd,nkd->kd", weighted, deviations)
                else:
                    second += weighted.transpose(1, 2, 0) @ deviations.transpose(1, 0, 2)
            counts += gamma.sum(0)
            first += weighted.sum(0)
            total += float(np.sum(weight * log_sum_exp(scores)))
        if not np.isfinite(second).all():
            raise FloatingPointError("a statistic is not finite")
        if moments != "diagonal":
            second = (second + second.transpose(0, 2, 1)) / 2
        return counts, first, second.sum(0)[None] if moments == "pooled" else second, total


class Centres(Components):
    """The centres (k, dims) of k-means. A sample's score is minus its squared distance."""

    def __init__(self, means: Float64) -> None:
        self.means = means

    def _terms(self, deviations: Float64) -> Float64:
        terms: Float64 = -(deviations**2).sum(2)
        return terms


class FullGaussians(Components):
    """A mixture, given the lower-triangular factors (k or 1, dims, dims) that whiten it."""

    def __init__(self, weights: Float64, means: Float64, factors: Float64) -> None:
        self.weights, self.means, self.factors = weights, means, factors

    def _terms(self, deviations: Float64) -> Float64:
        scales = self.factors.diagonal(0, 1, 2) / np.sqrt(2 * np.pi)
        white = deviations.transpose(1, 0, 2) @ self.factors.transpose(0, 2, 1)
        terms: Float64 = np.log(self.weights) + np.log(scales).sum(1) - 0.5 * (white**2).sum(2).T
        return terms


class TiedGaussians(FullGaussians):
    """The same with one factor. The compiled twin whitens each sample once, about the centre."""


class Gaussians(Components):
    """A diagonal mixture, given weights (k,), means (k, dims) and variances (k, dims)."""

    def __init__(self, weights: Float64, means: Float64, variances: Float64) -> None:
        self.weights, self.means, self.variances = weights, means, variances

    def _terms(self, deviations: Float64) -> Float64:
        constants = np.log(self.weights) - 0.5 * np.log(2 * np.pi * self.variances).sum(1)
        distances = np.einsum("nkd,kd->nk", deviations**2, 1 / self.variances)
        terms: Float64 = constants - 0.5 * distances
        return terms

    def adapt(
        self, X: Array, relevance: float, max_iter: int, early_stop: bool, update: str = "wmv"
    ) -> tuple[Float64, Float64, Float64]:
        """The weights, means and variances after those in `update` are adapted to `X`."""
        child = self
        for iteration in range(max_iter):
            counts, first, second, _ = child.statistics(X, None, False)
            counts = np.maximum(counts, 1e-300)[:, None]
            alpha = np.where(counts > 1e-300, counts / (relevance + counts), 0)  # eq 5
            weights = (1 - alpha) * self.weights[:, None] + alpha * counts / counts.sum()  # eq 2
            shift = child.means + first / counts - self.means
            spread = np.maximum(second / counts - (first / counts) ** 2, 1e-9 * self.variances)
            move = alpha * shift if "m" in update else np.zeros_like(shift)  # eq 3
            variances = (1 - alpha) * (self.variances + move**2)  # eq 4, about the new means
            variances += alpha * (spread + (shift - move) ** 2)
            if early_stop and iteration > 0 and self._any_strayed(self.means + move):
                break
            child = Gaussians(
                weights[:, 0] / weights.sum() if "w" in update else self.weights,
                self.means + move,
                variances if "v" in update else self.variances,
            )
        return child.weights, child.means, child.variances

    def _any_strayed(self, means: Float64) -> bool:
        """Is some child's mean nearer to another's parent than to its own?"""
        deviations = self.means - self.weights @ self.means
        overall = self.weights @ (self.variances + deviations**2)  # eq 15
        distances = np.array([(self.means - mean) ** 2 @ (1 / overall) for mean in means])  # eq 14
        return bool((distances.min(1) < distances.diagonal()).any())

    def likelihood_ratios(
        self, X: Array, starts: Array, clients: Array, shifts: Array, shortlist: int
    ) -> Float64:
        """Eq 7 for each client and probe, with this mixture as the world: (clients, probes).

        A row of `clients` is k weights, then the means, then the variances. `shifts` is
        (views, 2, k, dims), offsets then scales, and the world has views * k components.
        Probe i is `X[starts[i] : starts[i + 1]]`. If `shortlist` is not 0, each sample is scored,
        in both models, on only that many components: its best in the world.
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
        ratios = np.empty((len(clients), len(starts) - 1))
        for probe, rows in enumerate(map(slice, starts, starts[1:])):
            world = self.log_densities(X[rows])
            picks = np.argsort(-world, axis=1, kind="stable")[:, : shortlist or None]
            baseline = log_sum_exp(np.take_along_axis(world, picks, 1))
            for client, model in enumerate(models):
                own = log_sum_exp(np.take_along_axis(model.log_densities(X[rows]), picks, 1))
                ratios[client, probe] = np.mean(own - baseline)  # eqs 6 and 7
        return ratios


class RoundGaussians(Gaussians):
    """A mixture with one variance for each component, (k,)."""

    def __init__(self, weights: Float64, means: Float64, variances: Float64) -> None:
        super().__init__(weights, means, np.broadcast_to(variances[:, None], means.shape))


def log_sum_exp(scores: Float64) -> Float64:
    """The log of the sum of the exponentials, over the last axis."""
    peak = scores.max(-1)
    result: Float64 = peak + np.log(np.exp(scores - peak[..., None]).sum(-1))
    return result


def _normalize(scores: Float64) -> Float64:
    densities = np.exp(scores - scores.max(1, keepdims=True))
    shares: Float64 = densities / densities.sum(1, keepdims=True)
    return shares
