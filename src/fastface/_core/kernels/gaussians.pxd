# The mixture that Python holds. Other modules' stages read its `model`.

cimport cython

from fastface._core.tasks cimport Buffer

from .densities cimport Model, Samples


@cython.final
cdef class Gaussians:
    cdef Model model
    cdef Buffer memory
    cdef double[::1] parameters, centre

    cdef Samples samples(self, X) except *
    cdef tuple split(self, values)
    cdef Buffer move_origins(self, Model* model, const double[:, ::1] origins)
