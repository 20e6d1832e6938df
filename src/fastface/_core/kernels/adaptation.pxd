# Relevance adaptation of a diagonal mixture.

from .densities cimport Model, Samples


cdef int run_adaptation(
    const Model* world, double* parent_values, Samples samples, double relevance, int max_iter,
    bint early_stop, double* result,
) except -1
