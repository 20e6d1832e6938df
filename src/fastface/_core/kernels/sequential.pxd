# A network whose layers follow one another.

from fastface._core.tasks cimport Buffer

from .convolutions cimport Filters

cdef enum Kind:
    CONVOLUTION
    DEPTHWISE
    DENSE


cdef struct Step:
    Kind kind
    Filters filters
    int tile             # Winograd's, or 0 for the direct method
    Py_ssize_t height    # of the input
    Py_ssize_t width
    Py_ssize_t n_values  # in the output
    Py_ssize_t place     # of the output, in the scratch
    Py_ssize_t shortcut  # the step whose input is added to the output, or -1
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
    cdef list weights
    cdef tuple shape


# From `n_inputs` finite floats to `n_outputs`, in `n_scratch` that start on a cache line.
cdef void run_chain(
    const Chain* chain, const float* values, float* out, float* scratch,
) noexcept nogil
