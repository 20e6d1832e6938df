# One answer for each sample: its log-likelihood, its responsibilities or its best component.

from libc.math cimport M_LN2, log2
from libc.string cimport memcpy

from fastface._core.simd cimport (
    LANES, MOST_LANES, lane_sum, lanes_left, load, padded, splat, store, vexp2, vf, vmax, vmin,
    where_above, write_rows,
)
from fastface._core.tasks cimport groups_of, items_per_task, run

from .densities cimport (
    BLOCK, Block, Model, Samples, add_densities, all_finite, block_floats, find_peaks, load_rows,
    place_block, row_work, score_block, score_pairs,
)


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


cdef inline bint are_few(Py_ssize_t n, const Model* model) noexcept nogil:
    """Is `score_singly` quicker for so many samples than a vector of them with idle lanes?"""
    if n > LANES or model.n_components < LANES:
        return False
    return n * (2 * model.width // LANES + 6) < model.n_dims + 16


cdef void score_singly(
    Block* block, const Model* model, const Samples* samples, float* out,
) noexcept nogil:
    """The log-likelihoods of a few samples, with a component in each lane."""
    cdef int picks[MOST_LANES]
    cdef float lanes[MOST_LANES]
    cdef Py_ssize_t i, k, n_components = model.n_components
    cdef vf peak, total
    cdef int c
    load_rows(block, model, samples, 0)
    for i in range(block.n):
        peak, total = splat(-3.4e38), splat(0)
        for k from 0 <= k < n_components by LANES:
            for c in range(LANES):
                picks[c] = <int>min(k + c, n_components - 1)
            store(block.scores + k, score_pairs(model, block.rows + i * model.width, 0, picks))
            peak = vmax(peak, load(block.scores + k))
        store(lanes, peak)
        for c in range(1, LANES):
            lanes[0] = max(lanes[c], lanes[0])
        block.peak[i] = lanes[0]
        for k in range(n_components, padded(n_components)):
            block.scores[k] = -3.4e38
        for k from 0 <= k < n_components by LANES:
            total += vexp2(load(block.scores + k) - splat(lanes[0]))
        out[i] = <float>((lanes[0] + log2(lane_sum(total))) * M_LN2)


cdef void posterior_task(void* shared, Py_ssize_t index, float* scratch, float* _) noexcept nogil:
    cdef PosteriorJob* job = <PosteriorJob*>shared
    cdef Py_ssize_t n_components = job.model.n_components
    cdef Py_ssize_t first, start = index * job.rows_per_task
    cdef Block block
    place_block(&block, job.model, scratch)
    if not (job.best or job.responsibilities) and are_few(job.samples.n, job.model):
        score_singly(&block, job.model, &job.samples, job.log_likelihood)
        job.failed = not all_finite(&block)
        return
    for first from start <= first < min(start + job.rows_per_task, job.samples.n) by BLOCK:
        score_block(&block, job.model, &job.samples, first, False)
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
