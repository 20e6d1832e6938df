# The 2-D DCT of every patch of an image.


cdef struct DctPlan:
    Py_ssize_t patch
    Py_ssize_t step
    Py_ssize_t n_coefficients
    Py_ssize_t n_vertical      # the vertical frequencies in use are 0 to n_vertical - 1
    Py_ssize_t n_frequencies   # the patch size, rounded up to even
    const float* basis         # (half a patch, n_frequencies)
    const int* n_horizontal    # (n_vertical,): the horizontal frequencies in use for each
    const int* places          # (n_vertical, n_frequencies): where each goes in the scratch


cdef class PatchDct:
    cdef DctPlan plan
    cdef float[:, ::1] basis
    cdef int[:, ::1] places
    cdef int[::1] n_horizontal


# Write (patches, n_coefficients), in `dct_floats` of scratch. False if a pixel is not finite.
cdef bint transform_patches(
    const DctPlan* plan, const float* image, Py_ssize_t height, Py_ssize_t width, float* out,
    float* scratch,
) noexcept nogil

cdef Py_ssize_t dct_floats(const DctPlan* plan, Py_ssize_t height, Py_ssize_t width) noexcept nogil
