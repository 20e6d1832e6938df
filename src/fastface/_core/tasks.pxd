# Memory and threads, for the drivers of every build.

from libc.string cimport memset


cdef class Buffer:
    cdef void* allocation
    cdef float* data


ctypedef void (*Task)(void* job, Py_ssize_t index, float* scratch, float* partial) noexcept nogil
ctypedef void (*Merge)(void* job, const float* partial) noexcept nogil

cdef Buffer allocate(Py_ssize_t n_floats)

cdef int run(
    Task task, void* job, Py_ssize_t n_tasks, double task_work, Py_ssize_t n_scratch,
    Merge merge=*, Py_ssize_t n_partial=*,
) except -1


cdef inline Py_ssize_t groups_of(Py_ssize_t n, Py_ssize_t size) noexcept nogil:
    return (n + size - 1) // size


cdef inline void clear(float* values, Py_ssize_t n) noexcept nogil:
    memset(values, 0, n * sizeof(float))


cdef inline int require(bint condition, str what) except -1:
    """The layers above validate input. This only keeps a mistake there from corrupting memory."""
    if not condition:
        raise ValueError(f"kernel arguments do not fit: {what}")
    return 0


cdef inline Py_ssize_t items_per_task(double item_work, Py_ssize_t multiple) noexcept nogil:
    """So many items, in multiples, as make a task of about two million multiply-adds."""
    return multiple * max(1, <Py_ssize_t>(2e6 / (item_work * multiple)))
