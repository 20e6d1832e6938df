# Products with lower-triangular factors: full and tied covariances.
#
# A factor is packed row after row, each padded with zeros to whole vectors, and has `width` rows.

from .blocks cimport Block, Model
from .reals cimport LANES


cdef inline Py_ssize_t factor_size(const Model* model) noexcept nogil:
    return model.width * (model.width + LANES) // 2


cdef void set_factor(Model* model, Py_ssize_t k, const double* factor, double scale) noexcept nogil

# Fill the block's scores, from its columns if it has them and else from its rows.
cdef void score_full(Block* block, const Model* model) noexcept nogil

# Multiply the samples by the one factor: columns in place, and rows into `spare`.
cdef void whiten(Block* block, const Model* model) noexcept nogil
