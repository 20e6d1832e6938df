# Dot products with rows of signed bytes, each row followed by its float32 scale.

from fastface._core.simd cimport LANES, padded
from fastface._core.tasks cimport groups_of


# Each of (n_rows, n_dims + 4) `rows` with one vector, in `rounded_floats` of scratch.
cdef void dot_vector(
    const signed char* rows, Py_ssize_t n_rows, const float* vector, Py_ssize_t n_dims, float* out,
    float* scratch,
) noexcept nogil


cdef inline Py_ssize_t rounded_floats(Py_ssize_t n_dims) noexcept nogil:
    """The room for a vector's 16-bit values, zeros to fill them out, and their scale."""
    return padded(groups_of(n_dims, 2)) + LANES
