"""The mixture itself. Equation numbers are those of the free-parts paper."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from fastface._core import Array, Float64, Kernels, PerKernels, checks, reference
from fastface.errors import InputError, InputTypeError, NotEnoughDataError
from fastface.mixture.statistics import Statistics

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

# float32 rounds a sample by 6e-8 of its distance from the mixture's centre. Past this many
# standard deviations that would show in the likelihood, so such a mixture runs in float64.
_FLOAT32_REACH = 2e5
_FLOAT32_VARIANCES = 1e-30, 1e30

SPAN_ROWS = reference.gaussians.BLOCK


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Mixture:
    """An immutable Gaussian mixture with diagonal covariances (eq 1).

    Attributes:
        weights: (components,), non-negative and summing to one.
        means: (components, dims).
        variances: (components, dims), positive.
    """

    weights: Float64
    means: Float64
    variances: Float64
    _kernel: PerKernels[reference.Gaussians] = field(init=False)

    def __init__(self, weights: ArrayLike, means: ArrayLike, variances: ArrayLike) -> None:
        weights = checks.frozen(weights, "weights", 1)
        means = checks.frozen(means, "means", 2)
        variances = checks.frozen(variances, "variances", 2)
        if not means.size or means.shape != variances.shape or len(weights) != len(means):
            raise InputError(
                "weights, means and variances must have shapes (k,), (k, dims) and (k, dims), "
                f"none empty, but have {weights.shape}, {means.shape} and {variances.shape}"
            )
        if weights.min() < 0 or abs(weights.sum() - 1) > 1e-4:
            raise InputError(
                "weights must be non-negative and sum to 1, "
                f"but the least is {weights.min():g} and the sum {weights.sum():g}"
            )
        if variances.min() <= 0:
            raise InputError(f"variances must be positive, but the least is {variances.min():g}")
        self._hold(weights, means, variances)

    def _hold(self, weights: Float64, means: Float64, variances: Float64) -> Mixture:
        weights.flags.writeable = means.flags.writeable = variances.flags.writeable = False
        vars(self).update(weights=weights, means=means, variances=variances, _kernel=PerKernels())
        return self

    def __reduce__(self) -> tuple[type, tuple[Float64, ...]]:
        return Mixture, (self.weights, self.means, self.variances)

    def __repr__(self) -> str:
        return f"<Mixture of {self.n_components} components in {self.n_dims} dimensions>"

    @property
    def n_components(self) -> int:
        """The number of Gaussians."""
        return len(self.weights)

    @property
    def n_dims(self) -> int:
        """The length of a sample."""
        return int(self.means.shape[1])

    @classmethod
    def concatenate(cls, mixtures: Iterable[Mixture]) -> Mixture:
        """All the components of several mixtures, each mixture with an equal share of weight."""
        parts = list(mixtures)
        if not parts or not all(isinstance(part, Mixture) for part in parts):
            raise InputTypeError("concatenate needs one or more Mixture objects")
        if len({part.n_dims for part in parts}) > 1:
            raise InputError(f"mixtures differ in dimension: {[part.n_dims for part in parts]}")
        return cls(
            np.concatenate([part.weights for part in parts]) / len(parts),
            np.concatenate([part.means for part in parts]),
            np.concatenate([part.variances for part in parts]),
        )

    def log_likelihood(self, X: ArrayLike) -> Array:
        """The log of the density at each row of `X` (n, dims): (n,)."""
        return cast(Array, self._run("log_likelihood", checks.as_samples(X, self.n_dims)))

    def responsibilities(self, X: ArrayLike) -> Array:
        """The probability that each row came from each component: (n, components)."""
        return cast(Array, self._run("responsibilities", checks.as_samples(X, self.n_dims)))

    def best_components(self, X: ArrayLike) -> tuple[Array, Array]:
        """Each row's likeliest component, and the log of its weighted density: (n,) and (n,)."""
        best, scores = self._run("best_components", checks.as_samples(X, self.n_dims))
        return best, scores

    def statistics(
        self,
        X: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        hard: bool = False,
        origin: ArrayLike | None = None,
        spans: Array | None = None,
    ) -> Statistics:
        """The sufficient statistics of `X`, with moments about `origin`, or else about the means.

        With `hard`, a row goes to its best component only.
        """
        samples = checks.as_samples(X, self.n_dims)
        about = None if origin is None else checks.frozen(origin, "origin", 2)
        if about is not None and about.shape != self.means.shape:
            raise InputError(f"origin has shape {about.shape}, not {self.means.shape}")
        if sample_weight is None:
            counts, first, second, total = self._run(
                "statistics", samples, None, hard, about, spans
            )
        else:
            weights = checks.as_weights(sample_weight, len(samples))
            unit = float(weights.max(initial=0)) or 1.0  # keeps any weights within float32
            scaled = (weights / unit).astype("f4")
            sums = self._run("statistics", samples, scaled, hard, about, spans)
            counts, first, second, total = (unit * part for part in sums)
        return Statistics(counts, first, second, total, self.means if about is None else about)

    def gradients(self, statistics: Statistics) -> tuple[Float64, Float64, Float64]:
        """The mean log-likelihood's gradients by weights, means and variances, each whitened."""
        counts, roots = statistics.counts[:, None], np.sqrt(self.weights)[:, None]
        scale = 1 / (counts.sum() * roots)
        return (
            (counts * scale - roots)[:, 0],
            statistics.first * scale / np.sqrt(self.variances),
            (statistics.second / self.variances - counts) * scale / np.sqrt(2),
        )

    def adapt(
        self, X: ArrayLike, relevance: float = 10, max_iter: int = 3, early_stop: bool = True
    ) -> Mixture:
        """This mixture moved toward `X` by relevance adaptation (eqs 2 to 5).

        With `early_stop`, an iteration after the first is undone, and is the last, if it leaves a
        component nearer to another's parent than to its own (eqs 14 and 15).
        """
        samples = checks.as_samples(X, self.n_dims)
        if not len(samples):
            raise NotEnoughDataError("adaptation needs at least 1 sample, but X is empty")
        relevance = checks.real_number(relevance, "relevance", least=0)
        max_iter = checks.whole_number(max_iter, "max_iter")
        adapted = self._run("adapt", samples, relevance, max_iter, bool(early_stop))
        return object.__new__(Mixture)._hold(*adapted)

    def kernel(self) -> reference.Gaussians:
        """This mixture as the active kernels hold it, for the package's own use."""
        return self._kernel.get(self._build)

    def _build(self, kernels: Kernels) -> reference.Gaussians:
        low, high = _FLOAT32_VARIANCES
        with np.errstate(over="ignore"):
            reach = np.abs(self.means - self.weights @ self.means) / np.sqrt(self.variances)
        fits = low < self.variances.min() and self.variances.max() < high
        fits = fits and reach.max() < _FLOAT32_REACH and np.abs(self.means).max() < high
        build = kernels.Gaussians if fits else reference.Gaussians
        return build(self.weights, self.means, self.variances)

    def _run(self, method: str, X: Array, *arguments: Any) -> Any:
        try:
            return getattr(self._kernel.get(self._build), method)(X, *arguments)
        except FloatingPointError:
            checks.require_finite(X, "X")
        try:  # the data are finite, so float32 overflowed
            exact = reference.Gaussians(self.weights, self.means, self.variances)
            return getattr(exact, method)(X, *arguments)
        except FloatingPointError as error:
            raise InputError("X lies too far from the mixture even for float64") from error
