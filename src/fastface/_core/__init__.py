"""Arrays in, arrays out: the compiled kernels, their NumPy twin, and the choice between them."""

from fastface._core import checks
from fastface._core.arrays import Array, Float32, Float64
from fastface._core.dispatch import PerKernels, info, kernels, use_kernels
from fastface._core.interface import Kernels
from fastface._core.threads import map_in_threads, thread_count

__all__ = [
    "Array",
    "Float32",
    "Float64",
    "Kernels",
    "PerKernels",
    "checks",
    "info",
    "kernels",
    "map_in_threads",
    "thread_count",
    "use_kernels",
]
