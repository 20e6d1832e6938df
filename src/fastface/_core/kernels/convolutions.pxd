# Convolutions along rows of (width, channels) maps, with weights as `packing.py` lays them out.

cdef enum:
    PANEL = 16  # output channels that are stored together


cdef struct Filters:
    const float* bias     # (n_outputs,); NULL for none, except in a depthwise convolution
    const float* weights
    Py_ssize_t n_inputs   # channels
    Py_ssize_t n_outputs
    Py_ssize_t size       # 1 or 3
    Py_ssize_t stride
    bint relu


# Write n output pixels. `x` is the first one's top left input, and rows are `row_stride` apart.
cdef void convolve_row(
    const Filters* filters, const float* x, Py_ssize_t row_stride, Py_ssize_t n, float* out,
) noexcept nogil

# Write two rows of n pixels, from 3 + stride input `rows` that each begin with a border pixel.
# `out` has the two rows' addresses, and then that of their 2x2 maxima, which only a ReLU may have.
# Any of the three may be NULL.
cdef void filter_row_pair(
    const Filters* filters, const float** rows, Py_ssize_t n, float** out,
) noexcept nogil

# View a layer's `packing.packed` array, which the caller keeps alive.
cdef Filters view_filters(layer, packed, Py_ssize_t n_inputs) except *
