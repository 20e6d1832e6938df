"""scikit-learn's fitted attributes, as views of one immutable `Mixture`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import exceptions
from sklearn.utils.validation import check_is_fitted

from fastface import errors
from fastface._core import Array, checks
from fastface.mixture.model import Mixture

_PARTS = ("weights", "means", "variances")


class NotFittedError(errors.NotFittedError, exceptions.NotFittedError):  # type: ignore[misc]
    """Caught as this package's error, and as scikit-learn's."""


@dataclass(frozen=True)
class _View:
    """A power of one part of the mixture. It is read-only, but another array can be assigned."""

    part: str
    power: float = 1

    def __get__(self, owner: FittedMixture | None, _: type | None = None) -> Any:
        if owner is None:
            return self
        if self.part not in owner._parts:
            owner._require_fitted()
        values: Array = (owner._parts[self.part] ** self.power).astype(owner._dtype, copy=False)
        values.flags.writeable = False  # a change in place would not reach the kernels
        return values

    def __set__(self, owner: FittedMixture, values: Any) -> None:
        array = checks.frozen(values, self.part, 1 if self.part == "weights" else 2)
        if self.part == "variances" and (array <= 0).any():
            raise errors.InputError("covariances and precisions must be positive")
        owner._parts = {**owner._parts, self.part: array ** (1 / self.power)}
        owner._mixture = None


class FittedMixture:
    """Keeps the attributes consistent, whichever of them a caller assigns."""

    weights_ = _View("weights")
    means_ = _View("means")
    covariances_ = _View("variances")
    precisions_ = _View("variances", -1)
    precisions_cholesky_ = _View("variances", -0.5)

    _parts: dict[str, Array] = {}  # noqa: RUF012 - replaced, and never changed in place
    _mixture: Mixture | None = None
    _dtype: type = np.float64

    @property
    def mixture_(self) -> Mixture:
        """The fitted model."""
        if self._mixture is None:
            self._require_fitted()
            self._mixture = Mixture(**self._parts)
        return self._mixture

    @mixture_.setter
    def mixture_(self, mixture: Mixture) -> None:
        self._parts = {part: getattr(mixture, part) for part in _PARTS}
        self._mixture = mixture

    def __sklearn_is_fitted__(self) -> bool:
        return len(self._parts) == len(_PARTS)

    def _require_fitted(self) -> None:
        try:
            check_is_fitted(self)
        except exceptions.NotFittedError as error:
            raise NotFittedError(str(error)) from None
