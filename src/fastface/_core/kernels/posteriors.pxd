# Answers for each sample.

from .blocks cimport Model, Samples
from .reals cimport real


cdef enum Answer:
    LOG_LIKELIHOOD    # (n,)
    BEST              # (n,): the best component's log-density, beside its number
    RESPONSIBILITIES  # (n, n_components)
    LOG_DENSITIES     # (n, n_components)


cdef int run_posteriors(
    const Model* model, Samples samples, Answer answer, real* out, int* best,
) except -1
