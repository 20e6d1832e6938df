"""The names that every implementation of the kernels offers. Their NumPy twins document them."""

from __future__ import annotations

import importlib
from typing import Any, Generic, TypeVar, cast

from fastface._core.reference import (
    dct,
    gaussians,
    patches,
    pixels,
    quantized,
    radial_basis,
    sequential,
    yunet,
)

Kernel = TypeVar("Kernel")


class Twin(Generic[Kernel]):
    """A name in `reference/x.py`, which `kernels/x.pyx` defines too. It is loaded on first use."""

    def __init__(self, reference: Kernel) -> None:
        self.reference: Any = reference

    def __get__(self, kernels: Kernels, owner: type) -> Kernel:
        name, module = self.reference.__name__, self.reference.__module__.rpartition(".")[2]
        found = getattr(importlib.import_module(f"{__package__}.{kernels.name}.{module}"), name)
        setattr(kernels, name, found)
        return cast(Kernel, found)


class Kernels:
    """One implementation: a compiled build, or the reference."""

    def __init__(self, name: str) -> None:
        self.name = name

    # Mixtures
    Gaussians = Twin(gaussians.Gaussians)

    # Images
    PatchDct = Twin(dct.PatchDct)
    normalize_patches = Twin(patches.normalize_patches)
    sample_surface = Twin(pixels.sample_surface)
    standardize = Twin(pixels.standardize)

    # Networks
    Pyramid = Twin(yunet.Pyramid)
    Sequential = Twin(sequential.Sequential)

    # Matchers
    RadialBasis = Twin(radial_basis.RadialBasis)
    quantized_dot = Twin(quantized.quantized_dot)
