# Making a crop.


# Bilinear samples where a (2, 4) affine `matrix` puts the (3, n) points of `surface`.
cdef void sample_points(
    const float* image, Py_ssize_t height, Py_ssize_t width, const double* matrix,
    const float* surface, Py_ssize_t n, float* out,
) noexcept nogil

# Zero mean and unit variance, in place. Returns the standard deviation.
cdef float standardize_values(float* values, Py_ssize_t n) noexcept nogil
