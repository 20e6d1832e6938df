# Making a crop.


# Bilinear samples where a (2, 4) affine `matrix` puts the (3, n) points of `surface`.
cdef void sample_points(
    const float* image, Py_ssize_t height, Py_ssize_t width, const double* matrix,
    const float* surface, Py_ssize_t n, float* out,
) noexcept nogil

# The sum of (values - origin), or of its squares.
cdef double sum_powers(const float* values, Py_ssize_t n, float origin, bint squared) noexcept nogil

# Zero mean and unit variance, in place. Returns the standard deviation.
cdef float standardize_values(float* values, Py_ssize_t n) noexcept nogil

# The standardised log, after `shadow` times the mean is added. `out` may be `pixels`.
cdef void take_logs(const float* pixels, Py_ssize_t n, float shadow, float* out) noexcept nogil


cdef inline bint suits_sampling(Py_ssize_t height, Py_ssize_t width) noexcept nogil:
    """Are its coordinates exact in float32, and its offsets in 32 bits?"""
    return 0 < height < 1 << 24 and 0 < width < 1 << 24 and height * width < <Py_ssize_t>1 << 32
