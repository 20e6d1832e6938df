# Dot products with rows of signed bytes, each row followed by its float32 scale.

from libc.math cimport copysignf
from libc.stdint cimport uint32_t
from libc.string cimport memcpy, memset

from fastface._core.simd cimport LANES, largest_bits, padded
from fastface._core.tasks cimport groups_of


# Each of (n_rows, n_dims + 4) `rows` with one vector, in `rounded_floats` of scratch.
cdef void dot_vector(
    const signed char* rows, Py_ssize_t n_rows, const float* vector, Py_ssize_t n_dims, float* out,
    float* scratch,
) noexcept nogil


cdef inline Py_ssize_t rounded_floats(Py_ssize_t n_dims) noexcept nogil:
    """The room for a vector's 16-bit values, zeros to fill them out, and their scale."""
    return padded(groups_of(n_dims, 2)) + LANES


cdef inline float rounding_unit(const float* values, Py_ssize_t n, float top_level) noexcept nogil:
    """The largest magnitude over `top_level`. NaN and infinity reach a result through it."""
    cdef uint32_t word = largest_bits(values, n)
    cdef float largest
    memcpy(&largest, &word, 4)
    return largest / top_level


cdef inline void round_values(
    const float* values, Py_ssize_t n, float unit, short* out,
) noexcept nogil:
    """The nearest multiples of `unit`, or zeros if that is too small or is not finite."""
    cdef float factor = 1 / unit
    cdef Py_ssize_t i
    if not 1e-34 < unit < 1e37:
        memset(out, 0, n * sizeof(short))
        return
    for i in range(n):
        out[i] = <short><int>(values[i] * factor + copysignf(0.5, values[i]))
