# One answer for each sample.

from .densities cimport Model, Samples


cdef int run_posteriors(
    const Model* model, Samples samples, float* log_likelihood, float* responsibilities, int* best,
) except -1
