# A Gaussian blur of grey pixels.

from fastface._core.simd cimport LANES, padded


cdef enum:
    MOST_RADIUS = 32


cdef struct Grey:
    const char* pixels  # uint8, or float32
    bint is_float
    Py_ssize_t height
    Py_ssize_t width
    Py_ssize_t stride   # bytes between rows


# View a 2-D uint8 or float32 array whose rows are contiguous. The caller keeps it alive.
cdef Grey view_grey(image) except *

# Write dense (height, width) floats, in `blur_floats` of scratch.
cdef void blur_grey(const Grey* image, double sigma, float* out, float* scratch) noexcept nogil


cdef inline Py_ssize_t blur_floats(const Grey* image) noexcept nogil:
    return (2 * MOST_RADIUS + 2) * padded(image.width) + 2 * MOST_RADIUS + LANES
