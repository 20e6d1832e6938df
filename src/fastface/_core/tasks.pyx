# Memory and threads. Every kernel cuts its work into tasks by the size of the data alone, and
# `run` merges their sums in task order, so no result depends on the number of threads.

from cpython.exc cimport PyErr_CheckSignals
from cython.parallel cimport prange, threadid
from libc.stdlib cimport free, malloc

from fastface._core.threads import thread_count


# Work is counted in multiply-adds, of which a core does about 1e11 a second.
cdef double WORK_WORTH_THREADS = 1.2e7  # below this, waking a thread costs more than it saves
cdef double WORK_BETWEEN_SIGNALS = 2e9
cdef Py_ssize_t MOST_PARTIAL_FLOATS = 1 << 18


cdef class Buffer:
    """Uninitialised floats that start on a cache line."""

    def __dealloc__(self):
        free(self.allocation)


cdef Buffer allocate(Py_ssize_t n_floats):
    cdef Buffer buffer = Buffer.__new__(Buffer)
    buffer.allocation = malloc(n_floats * sizeof(float) + 64)
    if buffer.allocation == NULL:
        raise MemoryError(f"cannot allocate {n_floats * sizeof(float)} bytes")
    buffer.data = <float*>((<size_t>buffer.allocation + 63) & ~(<size_t>63))
    return buffer


cdef int run(
    Task task, void* job, Py_ssize_t n_tasks, double task_work, Py_ssize_t n_scratch,
    Merge merge=NULL, Py_ssize_t n_partial=0,
) except -1:
    """Run the tasks without the GIL, in waves between which Ctrl-C is noticed.

    Each task gets `n_scratch` floats to work in and `n_partial` floats to leave for `merge`.
    """
    cdef int threads = 1
    if n_tasks > 1 and n_tasks * task_work >= WORK_WORTH_THREADS:
        threads = min(<Py_ssize_t>thread_count(), n_tasks)
    n_scratch = groups_of(n_scratch, 32) * 32  # no two threads share a cache line
    n_partial = groups_of(n_partial, 32) * 32
    cdef Py_ssize_t wave = <Py_ssize_t>(WORK_BETWEEN_SIGNALS / max(task_work, 1.0))
    if n_partial:
        wave = min(wave, MOST_PARTIAL_FLOATS // n_partial if threads > 1 else 1)
    wave = min(max(wave, 1) * threads, n_tasks)

    cdef Buffer memory = allocate(threads * n_scratch + wave * n_partial)
    cdef float* scratch = memory.data
    cdef float* partials = scratch + threads * n_scratch
    cdef Py_ssize_t i, size, done = 0
    cdef double unchecked
    while done < n_tasks:
        unchecked = 0
        with nogil:
            while done < n_tasks and unchecked < WORK_BETWEEN_SIGNALS:
                size = min(wave, n_tasks - done)
                if threads == 1:
                    for i in range(size):
                        task(job, done + i, scratch, partials + i * n_partial)
                else:
                    for i in prange(size, schedule="guided", num_threads=threads):
                        task(
                            job, done + i, scratch + threadid() * n_scratch,
                            partials + i * n_partial,
                        )
                if merge != NULL:
                    for i in range(size):
                        merge(job, partials + i * n_partial)
                done += size
                unchecked += size * task_work / threads
        PyErr_CheckSignals()
    return 0
