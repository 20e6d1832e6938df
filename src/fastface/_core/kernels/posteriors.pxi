# One answer for each sample: its log-likelihood, its responsibilities or its best component.

from libc.string cimport memcpy


cdef struct PosteriorJob:
    const Model* model
    Samples samples
    Py_ssize_t rows_per_task
    float* log_likelihood    # (n,), or NULL
    float* responsibilities  # (n, n_components), or NULL
    int* best                # (n,), or NULL; if given, only the best component counts
    bint failed


cdef void write_responsibilities(Block* block, Py_ssize_t n_components, float* out) noexcept nogil:
    cdef Py_ssize_t i, k
    cdef float* scores
    cdef vf share
    for i from 0 <= i < block.n by LANES:
        share = splat(1) / load(block.total + i)
        for k in range(n_components):
            scores = block.scores + k * BLOCK + i
            store(scores, where_above(load(scores), splat(1e-30), load(scores) * share))
    write_rows(block.scores, BLOCK, block.n, n_components, out)


cdef void write_best(Block* block, Py_ssize_t n_components, int* out) noexcept nogil:
    cdef float best[MOST_LANES]
    cdef Py_ssize_t i, k
    cdef vf peak, first
    for i from 0 <= i < block.n by LANES:
        peak, first = load(block.peak + i), splat(n_components)
        for k in range(n_components):
            first = vmin(
                first, splat(k) + where_above(peak, load(block.scores + k * BLOCK + i), splat(1e9))
            )
        store(best, first)
        for k in range(lanes_left(block.n - i)):
            out[i + k] = <int>best[k]


cdef void posterior_task(void* shared, Py_ssize_t index, float* scratch, float* _) noexcept nogil:
    cdef PosteriorJob* job = <PosteriorJob*>shared
    cdef Py_ssize_t n_components = job.model.n_components
    cdef Py_ssize_t first, start = index * job.rows_per_task
    cdef Block block
    place_block(&block, job.model, scratch)
    for first from start <= first < min(start + job.rows_per_task, job.samples.n) by BLOCK:
        score_block(&block, job.model, &job.samples, first)
        if job.best:
            find_peaks(&block, n_components)
            write_best(&block, n_components, job.best + first)
        else:
            add_densities(&block, n_components)
        if not all_finite(&block):
            job.failed = True
        if job.log_likelihood:
            memcpy(job.log_likelihood + first, block.log_density, block.n * sizeof(float))
        if job.responsibilities:
            write_responsibilities(
                &block, n_components, job.responsibilities + first * n_components
            )


cdef int run_posteriors(
    const Model* model, Samples samples, float* log_likelihood, float* responsibilities, int* best,
) except -1:
    cdef Py_ssize_t rows = items_per_task(row_work(model), BLOCK)
    cdef PosteriorJob job = PosteriorJob(
        model, samples, rows, log_likelihood, responsibilities, best, False
    )
    run(
        posterior_task, &job, groups_of(samples.n, rows), rows * row_work(model),
        block_floats(model),
    )
    if job.failed:
        raise FloatingPointError("a log-likelihood is not finite in float32")
    return 0
