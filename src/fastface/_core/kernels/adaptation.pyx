# Relevance adaptation (eqs 2 to 5), and the early stop that keeps correspondence (eqs 14, 15).

from libc.string cimport memcpy, memset

from fastface._core.tasks cimport Buffer, allocate

from .blocks cimport (
    BLOCK, Block, as_floats, block_size, find_peaks, model_size, place_block, place_model,
)
from .densities cimport Parameters, parameters_at, score_block, set_component, set_model
from .reals cimport real
from .statistics cimport StatisticsJob, run_statistics


cdef void relevance_update(
    Parameters parent, Parameters current, const StatisticsJob* sums, Relevance relevance,
    Parameters child,
) noexcept nogil:
    """Blend the parent with statistics that were collected about the current means."""
    cdef Py_ssize_t k, i, n_components = sums.model.n_components, n_dims = sums.model.n_dims
    cdef double count, alpha, per_sample, step, spread, shift, move, total = 0, weight_sum = 0
    for k in range(n_components):
        total += sums.counts[k]
    for k in range(n_components):
        count = sums.counts[k]
        alpha = count / (count + relevance.factor) if count else 0  # eq 5
        per_sample = 1 / count if count else 0
        child.weights[k] = (1 - alpha) * parent.weights[k] + alpha * count / total  # eq 2
        weight_sum += child.weights[k]
        for i in range(k * n_dims, (k + 1) * n_dims):
            step = sums.first[i] * per_sample
            spread = max(sums.second[i] * per_sample - step * step, 1e-9 * parent.variances[i])
            shift = current.means[i] + step - parent.means[i]
            move = alpha * shift if relevance.means else 0
            child.means[i] = parent.means[i] + move  # eq 3
            # Eq 4, about the child's mean, so that no large squares cancel.
            child.variances[i] = parent.variances[i] if not relevance.variances else (
                (1 - alpha) * (parent.variances[i] + move * move)
                + alpha * (spread + (shift - move) * (shift - move))
            )
    for k in range(n_components):
        child.weights[k] = child.weights[k] / weight_sum if relevance.weights else parent.weights[k]


cdef void set_mahalanobis(Model* model, Parameters parent, double* overall) noexcept nogil:
    """Make a model whose scores fall with the distance of eq 14 from each parent mean."""
    cdef Py_ssize_t k, d, n_dims = model.n_dims
    cdef double* mean = overall + n_dims
    cdef double deviation
    memset(overall, 0, 2 * n_dims * sizeof(double))
    for k in range(model.n_components):
        for d in range(n_dims):
            mean[d] += parent.weights[k] * parent.means[k * n_dims + d]
    for k in range(model.n_components):
        for d in range(n_dims):  # eq 15
            deviation = parent.means[k * n_dims + d] - mean[d]
            overall[d] += parent.weights[k] * (parent.variances[k * n_dims + d] + deviation ** 2)
    for k in range(model.n_components):
        set_component(model, k, 1, parent.means + k * n_dims, overall)
        model.constants[k] = 0


cdef bint any_strayed(const Model* parents, const double* means, real* scratch) noexcept nogil:
    """Is some child's mean nearer to another's parent than to its own?"""
    cdef Samples children = Samples(<const char*>means, parents.n_components, True)
    cdef Py_ssize_t first, i
    cdef Block block
    place_block(&block, parents, scratch)
    for first from 0 <= first < children.n by BLOCK:
        score_block(&block, parents, &children, first, False)
        find_peaks(&block, parents.n_components)
        for i in range(block.n):
            if block.scores[(first + i) * BLOCK + i] < block.peak[i]:
                return True
    return False


cdef int run_adaptation(
    const Model* world, double* parent_values, Samples samples, Relevance relevance, int max_iter,
    bint early_stop, double* result,
) except -1:
    """Leave the adapted parameters in `result`, laid out like the parent's."""
    cdef Py_ssize_t size = world.n_components * (1 + 2 * world.n_dims)
    cdef Py_ssize_t n_model = model_size(world.n_components, world.n_dims)
    cdef Buffer memory = allocate(as_floats(2 * n_model + block_size(world)) + 4 * size)
    cdef real* scratch = <real*>memory.data + 2 * n_model
    cdef double* proposal = <double*>(scratch + block_size(world))
    cdef Parameters parent = parameters_at(parent_values, world)
    cdef Parameters current = parameters_at(result, world), child = parameters_at(proposal, world)
    cdef Parameters sums = parameters_at(proposal + size, world)
    cdef Model model = world[0], parents = world[0]
    cdef StatisticsJob job = StatisticsJob(
        world, samples, NULL, False, NULL, sums.weights, sums.means, sums.variances, 0
    )
    cdef int iteration
    place_model(&model, <real*>memory.data)
    place_model(&parents, <real*>memory.data + n_model)
    memcpy(result, parent_values, size * sizeof(double))
    if early_stop and max_iter > 1:
        set_mahalanobis(&parents, parent, proposal)
    for iteration in range(max_iter):
        if iteration:
            set_model(&model, current)
            job.model = &model
        run_statistics(&job)
        with nogil:
            relevance_update(parent, current, &job, relevance, child)
            if early_stop and iteration and any_strayed(&parents, child.means, scratch):
                break
            memcpy(result, proposal, size * sizeof(double))
    return 0
