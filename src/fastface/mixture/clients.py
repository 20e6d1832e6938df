"""Many adapted models against many recordings, on the world model's best components."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import accumulate
from typing import TYPE_CHECKING, Any

import numpy as np

from fastface._core import Array, Float64, checks
from fastface._core.reference.gaussians import MOST_SHORTLIST, log_sum_exp
from fastface.errors import InputError, InputTypeError, NotEnoughDataError
from fastface.mixture.base import BaseMixture
from fastface.mixture.components import DOUBLE, REAL_TYPES, SINGLE
from fastface.mixture.correlated import CorrelatedMixture
from fastface.mixture.model import IndependentMixture, Mixture
from fastface.mixture.statistics import Precision
from fastface.mixture.synthesis import PoseShift

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

_SEGMENT_ROWS = 1024  # a few segments stay in the cache while all the clients pass
_BATCH_ROWS = 1 << 15  # copied together for one call
_BATCH_VALUES = 1 << 22
_FLOAT32_OFFSET = 1e3  # in standard deviations: a packed mean is rounded by 6e-8 of its size


def likelihood_ratios(
    world: Any, clients: Iterable[Any], recordings: Iterable[ArrayLike], shortlist: int | None = 5
) -> Float64:
    """The mean log-likelihood ratio of client to world on each recording: (clients, recordings).

    Args:
        world: a mixture, or a fitted `GaussianMixture`.
        clients: models adapted from it, so that their components correspond.
        recordings: arrays (n, dims) of any lengths.
        shortlist: score each row on only so many components, its best in the world model, as in
            Reynolds, Quatieri and Dunn (2000). None scores all.
    """
    world = _mixture_of(world, "world")
    models = [_mixture_of(client, "a client") for client in _listed(clients, "clients")]
    for number, model in enumerate(models):
        if type(model) is not type(world) or model.means.shape != world.means.shape:
            raise InputError(f"client {number} is a {model}, but the world is a {world}")
    if shortlist is not None:
        shortlist = checks.whole_number(shortlist, "shortlist")
        if shortlist >= world.n_components:
            shortlist = None
        elif shortlist > MOST_SHORTLIST:
            raise InputError(f"shortlist must be at most {MOST_SHORTLIST} or None, not {shortlist}")
    samples = [_recording(X, world, i) for i, X in enumerate(_listed(recordings, "recordings"))]
    if not models or not samples:
        return np.empty((len(models), len(samples)))
    if isinstance(world, IndependentMixture):
        variances = np.broadcast_to(world.marginals, world.means.shape)
        scorer = ClientScorer(Mixture(world.weights, world.means, variances))
        offset = (np.abs(world.means) / np.sqrt(variances)).max()
        single = offset < _FLOAT32_OFFSET and all(X.itemsize == 4 for X in samples)
        packed = np.array([pack(model, np.float32 if single else np.float64) for model in models])
        return scorer.ratios(packed, samples, shortlist)
    return _by_segments(partial(_correlated_ratios, world, models, shortlist), len(models), samples)


def pack(client: IndependentMixture, dtype: type = np.float32) -> Array:
    """A client as one row: its weights, means and variances."""
    variances = client.variances
    if variances.ndim == 1:
        variances = variances.repeat(client.n_dims)
    row: Array = np.concatenate([client.weights, client.means, variances], axis=None, dtype=dtype)
    return row


class ClientScorer:
    """Scores packed clients of `world`, with both carried to the given views and joined."""

    def __init__(self, world: Mixture, views: Sequence[Mixture] = ()) -> None:
        shifts = [PoseShift.between(world, view) for view in views or [world]]
        stacked = np.array([(shift.offset, shift.scale) for shift in shifts])
        self._world = Mixture.concatenate(views or [world])
        self._shifts = [stacked.astype(real, copy=False) for real in REAL_TYPES]

    def ratios(self, clients: Array, recordings: Sequence[Array], shortlist: int | None) -> Float64:
        """The mean log-likelihood ratio of each client on each recording (eq 7)."""
        return _by_segments(partial(self._score, clients, shortlist or 0), len(clients), recordings)

    def _score(self, clients: Array, shortlist: int, X: Array, starts: Array) -> Float64:
        def score(kernel: Any, precision: Precision) -> Float64:
            packed = clients.astype(REAL_TYPES[precision], copy=False)
            shifts = self._shifts[precision]
            ratios: Float64 = kernel.likelihood_ratios(X, starts, packed, shifts, shortlist)
            return ratios

        return self._world.run(score, X, SINGLE if clients.itemsize == 4 else DOUBLE)


def _by_segments(score: partial[Float64], n_clients: int, recordings: Sequence[Array]) -> Float64:
    """Join the mean scores that `score(X, starts)` gives for short runs of rows."""
    if len(recordings) == 1 and len(recordings[0]) <= _SEGMENT_ROWS:
        return score(recordings[0], np.array((0, len(recordings[0])), np.intp))
    ratios = np.zeros((n_clients, len(recordings)))
    for batch in _batches(recordings):
        numbers, segments = zip(*batch, strict=True)
        starts = np.array([0, *accumulate(map(len, segments))], np.intp)
        means = score(np.concatenate(segments), starts)
        means *= [len(segment) / len(recordings[number]) for number, segment in batch]
        if numbers[-1] - numbers[0] + 1 < len(numbers):
            means = np.add.reduceat(means, np.unique(numbers, return_index=True)[1], axis=1)
        ratios[:, numbers[0] : numbers[-1] + 1] += means
    return ratios


def _batches(recordings: Sequence[Array]) -> Iterator[list[tuple[int, Array]]]:
    """Lists of segments, each with its recording's number."""
    batch: list[tuple[int, Array]] = []
    n_rows = 0
    for number, X in enumerate(recordings):
        for first in range(0, len(X), _SEGMENT_ROWS):
            if n_rows >= _BATCH_ROWS:
                yield batch
                batch, n_rows = [], 0
            batch.append((number, X[first : first + _SEGMENT_ROWS]))
            n_rows += len(batch[-1][1])
    if batch:
        yield batch


def _correlated_ratios(
    world: CorrelatedMixture,
    clients: list[CorrelatedMixture],
    shortlist: int | None,
    X: Array,
    starts: Array,
) -> Float64:
    """Each component meets the rows that listed it, for many clients in one BLAS product."""
    if shortlist is None:
        baseline = world.log_likelihood(X).astype(np.float64)
        each = (client.log_likelihood(X) - baseline for client in clients)
        return np.array([np.add.reduceat(rows, starts[:-1]) / np.diff(starts) for rows in each])
    picks = np.concatenate(
        [
            np.argpartition(world.log_densities(segment), -shortlist)[:, -shortlist:]
            for segment in np.split(X, starts[1:-1])
        ]
    ).ravel()
    order = np.argsort(picks, kind="stable")
    lists = np.split(order, np.searchsorted(picks[order], np.arange(1, world.n_components)))
    models, sums = [world, *clients], []
    size = max(1, _BATCH_VALUES // len(picks))
    for group in (models[first : first + size] for first in range(0, len(models), size)):
        scores = np.empty((len(group), len(picks)))
        for k, places in enumerate(lists):
            scores[:, places] = _log_densities(world, group, k, X[places // shortlist])
        rows = log_sum_exp(scores.reshape(len(group), len(X), shortlist))
        sums.append(np.add.reduceat(rows, starts[:-1], axis=1))
    totals = np.concatenate(sums)
    ratios: Float64 = (totals[1:] - totals[0]) / np.diff(starts)
    return ratios


def _log_densities(
    world: CorrelatedMixture, models: list[CorrelatedMixture], k: int, X: Array
) -> Float64:
    """Component k's weighted density in each model, but for a constant: (models, rows)."""
    own = k % len(world.factors)
    factors = [model.factors[own] for model in models]
    deviations, shifts = X - world.means[k], [model.means[k] - world.means[k] for model in models]
    if all(model.covariances is world.covariances for model in models):
        white, moves = deviations @ factors[0].T, shifts @ factors[0].T
        distances = (white**2).sum(1) - 2 * moves @ white.T + (moves**2).sum(1)[:, None]
    else:
        pairs = zip(shifts, factors, strict=True)
        distances = np.array([(((deviations - s) @ f.T) ** 2).sum(1) for s, f in pairs])
    with np.errstate(divide="ignore"):
        constants = np.log([model.weights[k] for model in models])
    constants += np.log([factor.diagonal() for factor in factors]).sum(1)
    densities: Float64 = constants[:, None] - 0.5 * distances
    return densities


def _mixture_of(model: Any, name: str) -> Any:
    mixture = model.mixture_ if hasattr(type(model), "mixture_") else model
    if not isinstance(mixture, BaseMixture):
        kind = f"{type(model).__module__}.{type(model).__name__}"
        raise InputTypeError(f"{name} must be a mixture or a fastface.GaussianMixture, not {kind}")
    return mixture


def _listed(items: Any, name: str) -> Iterable[Any]:
    if not isinstance(items, Iterable) or getattr(items, "ndim", 3) != 3:
        raise InputTypeError(f"{name} must be a list; put a single one in brackets")
    return items


def _recording(X: Any, world: BaseMixture, number: int) -> Array:
    try:
        samples = checks.as_samples(X, world.n_dims)
        checks.require_finite(samples, "X")
    except InputError as error:
        raise type(error)(f"recording {number}: {error}") from error
    if not len(samples):
        raise NotEnoughDataError(f"recording {number} has no rows")
    return samples
