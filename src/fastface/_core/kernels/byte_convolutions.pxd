# 3x3 convolutions whose weights stay signed bytes, as `packing.byte_panels` lays them out.

from fastface._core.tasks cimport groups_of


cdef struct ByteFilters:
    const signed char* weights
    const float* scales  # (n_outputs,)
    const float* bias
    Py_ssize_t height    # of the input
    Py_ssize_t width
    Py_ssize_t n_inputs  # channels
    Py_ssize_t n_outputs
    Py_ssize_t stride
    bint relu
    float top_level      # the inputs' largest is rounded to this, at which no sum can overflow


# From a (height, width, n_inputs) map to the next, in `rounded_map_floats` of scratch.
cdef void convolve_map(
    const ByteFilters* filters, const float* values, float* out, float* scratch,
) noexcept nogil


cdef inline Py_ssize_t rounded_map_floats(const ByteFilters* filters) noexcept nogil:
    """The input in 16 bits with a border, and one value more to fill out the last pair."""
    return groups_of((filters.height + 2) * (filters.width + 2) * filters.n_inputs + 1, 2)
