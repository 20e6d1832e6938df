# 3x3 convolutions of stride 1 by Winograd's minimal filtering.

from .convolutions cimport Filters


# Write a (height, width) map from one with a border of zeros, in `winograd_floats` of scratch.
# `tile` is 2 or 4, and divides both sides.
cdef void convolve_tiles(
    const Filters* filters, int tile, const float* bordered, Py_ssize_t height, Py_ssize_t width,
    float* out, float* scratch,
) noexcept nogil

cdef Py_ssize_t winograd_floats(const Filters* filters, int tile) noexcept nogil
