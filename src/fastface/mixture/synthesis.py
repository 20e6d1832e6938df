"""Model synthesis: carry a mixture from one view to another (free-parts paper, section 3)."""

from __future__ import annotations

from dataclasses import dataclass

from fastface._core import Float64, checks
from fastface.errors import InputError, InputTypeError
from fastface.mixture.model import Mixture


@dataclass(frozen=True, eq=False)
class PoseShift:
    """What a change of view does to each component (eq 8).

    Attributes:
        offset: (components, dims), added to the means.
        scale: (components, dims), by which the variances are multiplied.
    """

    offset: Float64
    scale: Float64

    def __post_init__(self) -> None:
        for name in ("offset", "scale"):
            object.__setattr__(self, name, checks.frozen(getattr(self, name), name, 2))
        if self.offset.shape != self.scale.shape or (self.scale <= 0).any():
            raise InputError("scale must be positive, and have the shape of offset")

    @classmethod
    def between(cls, frontal: Mixture, posed: Mixture) -> PoseShift:
        """The shift that takes one world model to another adapted from it (eqs 9 and 10)."""
        _require_shape(posed, _require_shape(frontal))
        return cls(posed.means - frontal.means, posed.variances / frontal.variances)

    def apply(self, client: Mixture) -> Mixture:
        """The client's model for the other view (eqs 11 to 13)."""
        _require_shape(client, self.offset.shape)
        return Mixture(client.weights, client.means + self.offset, client.variances * self.scale)


def _require_shape(mixture: Mixture, shape: tuple[int, ...] | None = None) -> tuple[int, ...]:
    if not isinstance(mixture, Mixture):
        raise InputTypeError(f"expected a Mixture, not {type(mixture).__name__}")
    if shape not in (None, mixture.means.shape):
        raise InputError(
            f"components must correspond, but (components, dims) is {mixture.means.shape} "
            f"in one model and {shape} in the other"
        )
    return tuple(mixture.means.shape)
