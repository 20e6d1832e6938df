"""The NumPy twin of every kernel, in float64. It defines the interface that the builds share."""

from fastface._core.reference.dct import PatchDct
from fastface._core.reference.gaussians import Gaussians
from fastface._core.reference.patches import normalize_patches
from fastface._core.reference.pixels import sample_surface, standardize
from fastface._core.reference.quantized import quantized_dot
from fastface._core.reference.radial_basis import RadialBasis

__all__ = [
    "Gaussians",
    "PatchDct",
    "RadialBasis",
    "normalize_patches",
    "quantized_dot",
    "sample_surface",
    "standardize",
]
