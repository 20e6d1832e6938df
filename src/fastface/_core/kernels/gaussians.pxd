# The mixtures that Python holds. Other modules' stages read their `model`.

from fastface._core.tasks cimport Buffer

from .blocks cimport Form, Model, Samples
from .posteriors cimport Answer
from .statistics cimport StatisticsJob


cdef class Components:
    cdef Model model
    cdef Buffer memory
    cdef object means
    cdef const double[::1] centre

    cdef int lay_out(self, Form form, means, centre, Py_ssize_t n_factors) except -1
    cdef int set_components(self, constants, slopes, offsets) except -1
    cdef void allow_products(self, Py_ssize_t n_factors) noexcept
    cdef int set_factors(self, const double[:, :, ::1] factors) except -1
    cdef Samples samples(self, X) except *
    cdef object answer(self, X, Answer answer)
    cdef Buffer move_origins(self, Model* model, const double[:, ::1] origins)
    cdef object pool(self, StatisticsJob* job, origins, counts, first)


cdef class Gaussians(Components):
    cdef double[::1] parameters
