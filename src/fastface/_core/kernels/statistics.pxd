# Sufficient statistics of a diagonal mixture.

from .densities cimport Model, Parameters, Samples


cdef struct StatisticsJob:
    const Model* model
    Samples samples
    const float* weights  # (n,), or NULL
    bint hard             # give each sample to its best component alone, as k-means does
    const int* spans      # (blocks, 2): the first and past-the-last components that count, or NULL
    double* counts        # (n_components,)
    double* first         # (n_components, n_dims)
    double* second        # (n_components, n_dims)
    double log_likelihood


cdef float negligible_share(const Model* model, Parameters mixture) noexcept nogil

# Fill the job's sums on this thread, in `statistics_floats` of scratch. False if one is not finite.
cdef bint collect_statistics(StatisticsJob* job, float* scratch) noexcept nogil

cdef Py_ssize_t statistics_floats(const Model* model) noexcept nogil

# The same sums, in threads.
cdef int run_statistics(StatisticsJob* job) except -1
