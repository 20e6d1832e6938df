# A network whose layers follow one another.

from fastface._core.tasks cimport Buffer

from .byte_convolutions cimport ByteFilters


cdef struct Step:
    ByteFilters filters   # with a stride of 0 it is dense, and its weights are quantised rows
    Py_ssize_t n_values   # in the output
    Py_ssize_t place      # of the output, in the scratch
    Py_ssize_t shortcut   # the step whose input is added to the output, or -1
    bint relu_after_shortcut


cdef struct Chain:
    Step* steps
    Py_ssize_t n_steps
    Py_ssize_t n_inputs
    Py_ssize_t n_outputs
    Py_ssize_t n_maps     # the floats that hold maps, at the start of the scratch
    Py_ssize_t n_scratch
    double work           # multiply-adds


cdef class Sequential:
    cdef Chain chain
    cdef Buffer steps
    cdef list owners
    cdef tuple shape


# From `n_inputs` finite floats to `n_outputs`, in `n_scratch` that start on a cache line.
cdef void run_chain(
    const Chain* chain, const float* values, float* out, float* scratch,
) noexcept nogil
