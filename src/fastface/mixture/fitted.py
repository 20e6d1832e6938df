"""scikit-learn's fitted attributes, as views of one immutable mixture."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import exceptions
from sklearn.utils.validation import check_is_fitted

from fastface import errors
from fastface._core import Array, Float64, checks
from fastface.mixture.base import BaseMixture
from fastface.mixture.correlated import CorrelatedMixture, FullMixture, TiedMixture
from fastface.mixture.model import Mixture, SphericalMixture

Family = type[BaseMixture]

FAMILIES: dict[str, Family] = {
    family.covariance_type: family
    for family in (FullMixture, TiedMixture, Mixture, SphericalMixture)
}
_PARTS = ("weights", "means", "variances")


class NotFittedError(errors.NotFittedError, exceptions.NotFittedError):  # type: ignore[misc]
    """Caught as this package's error, and as scikit-learn's."""


def _checked(family: Family, covariances: Float64) -> Float64:
    family.inverse(covariances, "covariances_")
    return covariances


def _from_precisions(family: Family, precisions: Float64) -> Float64:
    return family.inverse(precisions, "precisions_")


def _from_cholesky(family: Family, roots: Float64) -> Float64:
    if issubclass(family, CorrelatedMixture):
        return family.inverse(roots @ roots.swapaxes(-1, -2), "precisions_cholesky_")
    return family.inverse(roots, "precisions_cholesky_") ** 2


@dataclass(frozen=True)
class _View:
    """One part of the mixture. It is read-only, but another array can be assigned.

    Attributes:
        derived: the mixture's attribute that is shown, if not the part itself.
        to_part: turns an assigned array into the part.
    """

    part: str
    derived: str | None = None
    to_part: Callable[[Family, Float64], Float64] | None = None

    def __get__(self, owner: FittedMixture | None, _: type | None = None) -> Any:
        if owner is None:
            return self
        if self.part not in owner._parts:
            owner._require_fitted()
        exact = getattr(owner.mixture_, self.derived) if self.derived else owner._parts[self.part]
        values: Array = exact.astype(owner._dtype, copy=False)
        values.flags.writeable = False  # a change in place would not reach the kernels
        return values

    def __set__(self, owner: FittedMixture, values: Any) -> None:
        family = owner._family()
        ndim = {"weights": 1, "means": 2}.get(self.part, len(family.covariance_shape(1, 1)))
        array = checks.frozen(values, self.derived or self.part, ndim)
        part = self.to_part(family, array) if self.to_part else array
        owner._parts, owner._mixture = {**owner._parts, self.part: part}, None


class FittedMixture:
    """Keeps the attributes consistent, whichever of them a caller assigns."""

    covariance_type: str

    weights_ = _View("weights")
    means_ = _View("means")
    covariances_ = _View("variances", None, _checked)
    precisions_ = _View("variances", "precisions", _from_precisions)
    precisions_cholesky_ = _View("variances", "precisions_cholesky", _from_cholesky)

    _COVARIANCE_TYPES = tuple(FAMILIES)
    _parts: dict[str, Array] = {}  # noqa: RUF012 - replaced, and never changed in place
    _mixture: BaseMixture | None = None
    _dtype: type = np.float64

    @property
    def mixture_(self) -> Any:
        """The fitted model, of the class for `covariance_type`."""
        if self._mixture is None:
            self._require_fitted()
            self._mixture = self._family()(*(self._parts[part] for part in _PARTS))
        if self._mixture.covariance_type != self.covariance_type:
            raise errors.InputError(
                f"covariance_type is {self.covariance_type!r}, but the model was fitted as "
                f"{self._mixture.covariance_type!r}: fit it again, without warm_start"
            )
        return self._mixture

    @mixture_.setter
    def mixture_(self, mixture: BaseMixture) -> None:
        if not isinstance(mixture, family := self._family()):
            raise errors.InputTypeError(
                f"covariance_type {self.covariance_type!r} needs a {family.__name__}, "
                f"not a {type(mixture).__name__}"
            )
        parts = mixture.weights, mixture.means, mixture.parameters
        self._parts, self._mixture = dict(zip(_PARTS, parts, strict=True)), mixture

    def __sklearn_is_fitted__(self) -> bool:
        return len(self._parts) == len(_PARTS)

    def _family(self) -> Family:
        checks.one_of(self.covariance_type, "covariance_type", *self._COVARIANCE_TYPES)
        return FAMILIES[self.covariance_type]

    def _require_fitted(self) -> None:
        try:
            check_is_fitted(self)
        except exceptions.NotFittedError as error:
            raise NotFittedError(str(error)) from None
