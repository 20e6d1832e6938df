# A task weighs all its samples first, so that each component then sums its members in one go.

from libc.math cimport isfinite
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from fastface._core.tasks cimport Buffer, groups_of, run

from .blocks cimport (
    BLOCK, Block, Model, allocate_reals, as_floats, block_size, clear_reals, component,
    place_block, row_work,
)
from .reals cimport LANES, SMALLEST, lanes_at_least, load, lowest_bit, padded, real, splat
from .scatter cimport SCATTER_ROWS, Members, merge_scatter, panel_size, scatter_size, sum_scatter
from .statistics cimport (
    StatisticsJob, add_block, clear_statistics, merge_sums, sums_size, weigh_block,
)


cdef struct MatrixJob:
    StatisticsJob* statistics
    double* matrices
    const real* origin  # of the pooled sums
    double* unused      # (n_dims + 1,): the pooled count and first moment


cdef inline Py_ssize_t n_rows(const StatisticsJob* job, Py_ssize_t index) noexcept nogil:
    return min(<Py_ssize_t>SCATTER_ROWS, job.samples.n - index * SCATTER_ROWS)


cdef inline Py_ssize_t matrix_size(const Model* model) noexcept nogil:
    """A component's partial sums: a vector whose first lane says if there are any, then those."""
    return LANES + scatter_size(model)


cdef void list_members(
    Members* members, const real* shares, Py_ssize_t stride, Py_ssize_t n,
) noexcept nogil:
    """List the samples that have a share, from blocks that lie `stride` apart."""
    cdef Py_ssize_t first, count = 0
    cdef uint64_t chosen
    cdef int i
    for first from 0 <= first < n by BLOCK:
        chosen = 0
        for i from 0 <= i < BLOCK by LANES:
            if first + i < n:
                chosen |= lanes_at_least(load(shares + i), splat(SMALLEST)) << i
        while chosen:
            i = lowest_bit(chosen)
            chosen &= chosen - 1
            members.places[count], members.shares[count] = <int>first + i, shares[i]
            count += 1
        shares += stride
    members.n = count


cdef void full_task(void* shared, Py_ssize_t index, float* scratch, float* partial) noexcept nogil:
    cdef StatisticsJob* job = (<MatrixJob*>shared).statistics
    cdef const Model* model = job.model
    cdef Py_ssize_t i, k, n = n_rows(job, index), size = matrix_size(model)
    cdef Py_ssize_t width = model.width, n_scores = padded(model.n_components)
    cdef real* panel = <real*>scratch + block_size(model)
    cdef real* rows = panel + panel_size(model)
    cdef real* shares = rows + SCATTER_ROWS * width
    cdef real* sums = <real*>partial
    cdef double log_likelihood = 0
    cdef Members members
    cdef Block block
    place_block(&block, model, <real*>scratch)
    for i from 0 <= i < n by BLOCK:
        block.rows, block.scores = rows + i * width, shares + i * n_scores
        log_likelihood += weigh_block(&block, model, job, index * SCATTER_ROWS + i)
    for k in range(model.n_components):
        list_members(&members, shares + k * BLOCK, BLOCK * n_scores, n)
        sums[0] = members.n
        if members.n:
            sum_scatter(model, rows, &members, component(model, k) + 2 * width, panel, sums + LANES)
        sums += size
    memcpy(sums, &log_likelihood, sizeof(double))


cdef void merge_full(void* shared, const float* partial) noexcept nogil:
    cdef StatisticsJob* job = (<MatrixJob*>shared).statistics
    cdef Py_ssize_t k, n_dims = job.model.n_dims, size = matrix_size(job.model)
    cdef const real* sums = <const real*>partial
    cdef double log_likelihood
    for k in range(job.model.n_components):
        if sums[0]:
            merge_scatter(
                job.model, sums + LANES, job.counts + k, job.first + k * n_dims,
                job.second + k * n_dims * n_dims,
            )
        sums += size
    memcpy(&log_likelihood, sums, sizeof(double))
    job.log_likelihood += log_likelihood


cdef void pooled_task(
    void* shared, Py_ssize_t index, float* scratch, float* partial,
) noexcept nogil:
    cdef StatisticsJob* job = (<MatrixJob*>shared).statistics
    cdef const Model* model = job.model
    cdef Py_ssize_t i, n = n_rows(job, index), start = index * SCATTER_ROWS
    cdef real* panel = <real*>scratch + block_size(model)
    cdef real* rows = panel + panel_size(model)
    cdef real* sums = <real*>partial + scatter_size(model)
    cdef double log_likelihood = 0
    cdef Members members
    cdef Block block
    place_block(&block, model, <real*>scratch)
    clear_reals(sums, sums_size(model))
    for i from 0 <= i < n by BLOCK:
        block.rows = rows + i * model.width
        log_likelihood += weigh_block(&block, model, job, start + i)
        add_block(&block, model, sums)
    memcpy(sums + sums_size(model), &log_likelihood, sizeof(double))
    members.n = n
    for i in range(n):
        members.places[i], members.shares[i] = <int>i, job.weights[start + i] if job.weights else 1
    sum_scatter(model, rows, &members, (<MatrixJob*>shared).origin, panel, <real*>partial)


cdef void merge_pooled(void* shared, const float* partial) noexcept nogil:
    cdef MatrixJob* job = <MatrixJob*>shared
    cdef const Model* model = job.statistics.model
    merge_scatter(model, <const real*>partial, job.unused, job.unused + 1, job.matrices)
    merge_sums(job.statistics, <const real*>partial + scatter_size(model))


cdef int finish(MatrixJob* job, Py_ssize_t n_matrices) except -1:
    """Copy each upper triangle to the lower. Any entry that is not finite shows on the diagonal."""
    cdef Py_ssize_t i, j, n_dims = job.statistics.model.n_dims
    cdef bint finite = isfinite(job.statistics.log_likelihood) != 0
    cdef double* matrix = job.matrices
    for _ in range(n_matrices):
        for i in range(n_dims):
            finite &= isfinite(matrix[i * n_dims + i]) != 0
            for j in range(i):
                matrix[i * n_dims + j] = matrix[j * n_dims + i]
        matrix += n_dims * n_dims
    if not finite:
        raise FloatingPointError("a statistic is not finite")
    return 0


cdef inline Py_ssize_t scratch_size(const Model* model) noexcept nogil:
    return block_size(model) + panel_size(model) + SCATTER_ROWS * model.width


cdef inline double task_work(const Model* model) noexcept nogil:
    return SCATTER_ROWS * (1.5 * row_work(model) + as_floats(model.width * model.width) / 2.0)


cdef int run_full_statistics(StatisticsJob* job) except -1:
    cdef const Model* model = job.model
    cdef MatrixJob matrices = MatrixJob(job, job.second, NULL, NULL)
    clear_statistics(job)
    memset(job.second, 0, model.n_components * model.n_dims * model.n_dims * sizeof(double))
    run(
        full_task, &matrices, groups_of(job.samples.n, SCATTER_ROWS), task_work(model),
        as_floats(scratch_size(model) + SCATTER_ROWS * padded(model.n_components)),
        merge_full, as_floats(model.n_components * matrix_size(model)) + 2,
    )
    return finish(&matrices, model.n_components)


cdef int run_pooled_statistics(StatisticsJob* job, const real* origin, double* pooled) except -1:
    cdef const Model* model = job.model
    cdef Buffer unused = allocate_reals(2 * (model.n_dims + 1))
    cdef MatrixJob matrices = MatrixJob(job, pooled, origin, <double*>unused.data)
    clear_statistics(job)
    memset(matrices.unused, 0, (model.n_dims + 1) * sizeof(double))
    memset(pooled, 0, model.n_dims * model.n_dims * sizeof(double))
    run(
        pooled_task, &matrices, groups_of(job.samples.n, SCATTER_ROWS), task_work(model),
        as_floats(scratch_size(model)), merge_pooled,
        as_floats(scatter_size(model) + sums_size(model)) + 2,
    )
    return finish(&matrices, 1)
