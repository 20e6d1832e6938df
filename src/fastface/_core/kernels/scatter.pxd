# Sums of outer products: the statistics of full and tied covariances.

from fastface._core.tasks cimport groups_of

from .blocks cimport Model
from .reals cimport LANES, padded, real


cdef enum:
    SCATTER_ROWS = 1024  # the most samples that one call sums
    TILE_ROWS = 3
    TILE_COLUMNS = 4


cdef struct Members:
    Py_ssize_t n
    int places[SCATTER_ROWS + 16]
    real shares[SCATTER_ROWS + 16]


# Sum share * v * v.T over the members, where v is a row less the origin, with a 1 appended.
cdef void sum_scatter(
    const Model* model, const real* rows, Members* members, const real* origin, real* scratch,
    real* sums,
) noexcept nogil

# Add such sums to a count, a first moment (n_dims,) and the upper triangle of a second.
cdef void merge_scatter(
    const Model* model, const real* sums, double* count, double* first, double* second,
) noexcept nogil


cdef inline Py_ssize_t panel_stride() noexcept nogil:
    """64 vectors of members, and a cache line that keeps the rows in different sets."""
    return 64 * LANES + 64 // sizeof(real)


cdef inline Py_ssize_t panel_size(const Model* model) noexcept nogil:
    return (model.n_dims + TILE_COLUMNS) * panel_stride()


cdef inline Py_ssize_t scatter_size(const Model* model) noexcept nogil:
    cdef Py_ssize_t j, n_tiles = 0
    for j from 0 <= j <= model.n_dims by TILE_COLUMNS:
        n_tiles += groups_of(model.n_dims + 1 - j, TILE_ROWS)
    return n_tiles * padded(TILE_ROWS * TILE_COLUMNS)
