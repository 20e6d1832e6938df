# Relevance adaptation of a diagonal mixture.

from .blocks cimport Model, Samples


cdef struct Relevance:
    double factor  # tau of eq 5
    bint weights   # which parameters move
    bint means
    bint variances


cdef int run_adaptation(
    const Model* world, double* parent_values, Samples samples, Relevance relevance, int max_iter,
    bint early_stop, double* result,
) except -1
