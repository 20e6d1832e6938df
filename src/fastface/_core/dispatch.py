"""Which implementation of the kernels runs."""

from __future__ import annotations

import importlib
import os
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any, Generic, Protocol, TypeVar, cast

from fastface._core import _cpu, reference
from fastface._core.arrays import Array, Float32, Float64
from fastface._core.threads import thread_count
from fastface.errors import InputError

Built = TypeVar("Built")


class Kernels(Hashable, Protocol):
    """The interface of each compiled build, which is that of `reference`."""

    Gaussians: type[reference.Gaussians]
    PatchDct: type[reference.PatchDct]
    RadialBasis: type[reference.RadialBasis]

    def standardize(self, image: Float32) -> float: ...

    def normalize_patches(
        self,
        coefficients: Float32,
        gains: Float32,
        weights: Float32,
        xs: Float32,
        ys: Float32,
        softness: float,
    ) -> Float32: ...

    def sample_surface(self, image: Float32, matrix: Float64, surface: Float32) -> Float32: ...

    def quantized_dot(self, rows: Array, vectors: Float32) -> Float32: ...


_active: Kernels | None = None


def available_kernels() -> list[str]:
    """The names that `use_kernels` accepts on this processor, fastest first."""
    return [*_cpu.instruction_sets(), "reference"]


def _load(name: str, origin: str) -> Kernels:
    if name not in available_kernels():
        choices = ", ".join(available_kernels())
        raise InputError(f"{origin}: this processor has no {name!r} kernels; choose from {choices}")
    module = reference if name == "reference" else importlib.import_module(f"{__package__}._{name}")
    return cast(Kernels, module)


def kernels() -> Kernels:
    """The implementation in use: that of `FASTFACE_KERNELS`, or else the fastest."""
    global _active
    if _active is None:
        name = os.environ.get("FASTFACE_KERNELS", "").strip().lower() or available_kernels()[0]
        _active = _load(name, "FASTFACE_KERNELS")
    return _active


@contextmanager
def use_kernels(name: str) -> Iterator[None]:
    """Run on "avx512", "avx2", "baseline" or the NumPy "reference", in every thread."""
    global _active
    previous, _active = _active, _load(name, "use_kernels")
    try:
        yield
    finally:
        _active = previous


def info() -> dict[str, Any]:
    """The kernels in use, those that this processor can run, and the threads of a large call."""
    return {
        "kernels": cast(Any, kernels()).__name__.rpartition(".")[2].lstrip("_"),
        "available_kernels": available_kernels(),
        "threads": thread_count(),
        "openmp": _cpu.has_openmp(),
    }


class PerKernels(Generic[Built]):
    """A kernel object, built on first use for whichever implementation is active."""

    __slots__ = ("_built",)

    def __init__(self) -> None:
        self._built: dict[Kernels, Built] = {}

    def get(self, build: Callable[[Kernels], Built]) -> Built:
        """The cached object, or `build(kernels())`."""
        active = _active or kernels()
        if active not in self._built:
            self._built[active] = build(active)
        return self._built[active]

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return PerKernels, ()  # the process that unpickles it may be on another processor
