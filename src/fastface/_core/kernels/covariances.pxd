# Sufficient statistics whose second moments are matrices.

from .reals cimport real
from .statistics cimport StatisticsJob


# `job.second` becomes (n_components, n_dims, n_dims).
cdef int run_full_statistics(StatisticsJob* job) except -1

# The diagonal statistics, and in `pooled` the sum of all outer products about `origin` (width,).
cdef int run_pooled_statistics(StatisticsJob* job, const real* origin, double* pooled) except -1
