# Diagonal Gaussians on one block of samples: the inner loops of every mixture kernel (eq 1).
#
# A component's weighted density is 2 ** (constant - sum((x * slope + offset) ** 2)). Samples and
# means are taken from the mixture's centre first, so float32 holds data far from the origin.

from libc.math cimport M_LN2, M_PI, log2

from fastface._core.simd cimport (
    LANES, MOST_LANES, REGISTERS, lane_sum, lanes_left, load, load_first, padded, prefetch, splat,
    store, transpose, vexp2, vf, vlog2, vmax, vsqrt, where_above,
)
from fastface._core.tasks cimport clear, groups_of


ONES = [1 for _ in range(BLOCK)]


cdef void finish_component(Model* model, Py_ssize_t k, double weight) noexcept nogil:
    """Complete component k, given its variances in place of the slopes and its centred means."""
    cdef float* slope = component(model, k)
    cdef Py_ssize_t d, width = model.width
    cdef vf variance, a, log_slopes = splat(0)
    for d from 0 <= d < width by LANES:
        variance = load(slope + d)
        a = vsqrt(splat(0.5 / M_LN2) / vmax(variance, splat(1e-37)))
        log_slopes += where_above(variance, splat(0), vlog2(a))
        a = where_above(variance, splat(0), a)
        store(slope + d, a)
        store(slope + width + d, -a * load(slope + 2 * width + d))
    model.constants[k] = <float>(
        log2(weight) + lane_sum(log_slopes) + 0.5 * model.n_dims * log2(M_LN2 / M_PI)
    )


cdef void set_component(
    Model* model, Py_ssize_t k, double weight, const double* mean, const double* variance,
) noexcept nogil:
    cdef float* row = component(model, k)
    cdef Py_ssize_t d
    clear(row, 3 * model.width)
    for d in range(model.n_dims):
        row[d] = <float>variance[d]
        row[2 * model.width + d] = <float>(mean[d] - model.centre[d])
    finish_component(model, k, weight)


cdef void load_rows(
    Block* block, const Model* model, const Samples* samples, Py_ssize_t first,
) noexcept nogil:
    """Centre up to BLOCK samples into `rows`, and fill out the last vector of them with zeros."""
    cdef Py_ssize_t i, d, n_dims = model.n_dims, width = model.width
    cdef Py_ssize_t n = min(<Py_ssize_t>BLOCK, samples.n - first)
    cdef const float* singles = <const float*>samples.data + first * n_dims
    cdef const double* doubles
    cdef const double* centre = model.centre
    cdef float* rows = block.rows
    cdef vf high, low
    cdef int lanes
    block.n = <int>n
    if samples.is_double:
        doubles = <const double*>samples.data + first * n_dims
        for i in range(n):
            store(rows + (i + 1) * width - LANES, splat(0))
            for d in range(n_dims):
                rows[i * width + d] = <float>(doubles[i * n_dims + d] - centre[d])
    else:
        for d from 0 <= d < n_dims by LANES:
            high, low = load(model.centre_parts + d), load(model.centre_parts + width + d)
            lanes = lanes_left(n_dims - d)
            for i in range(n):
                store(
                    rows + i * width + d, load_first(singles + i * n_dims + d, lanes) - high - low
                )
    clear(rows + n * width, (padded(n) - n) * width)


cdef void rows_to_columns(Block* block, const Model* model) noexcept nogil:
    cdef Py_ssize_t i, d, n_dims = model.n_dims, width = model.width
    cdef const float* rows = block.rows
    cdef float* columns = block.columns
    for i from 0 <= i < block.n by LANES:
        for d from 0 <= d < n_dims by LANES:
            transpose(
                rows + i * width + d, width, columns + d * BLOCK + i, BLOCK,
                lanes_left(n_dims - d), LANES,
            )


cdef void load_columns(Block* block, const Model* model, const float* rows) noexcept nogil:
    """Centre a whole block straight into `columns`. It reads up to a vector past the last row."""
    cdef vf square[MOST_LANES]
    cdef vf high, low
    # With few components, scoring is over too soon to fetch the next block behind it.
    cdef Py_ssize_t fetched = 0 if model.n_components < 32 else block.n_upcoming
    cdef Py_ssize_t i, d, n_dims = model.n_dims
    cdef float* columns = block.columns
    cdef int r
    block.n = BLOCK
    for i from 0 <= i < BLOCK by LANES:
        for d from 0 <= d < n_dims by LANES:
            high, low = load(model.centre_parts + d), load(model.centre_parts + model.width + d)
            for r in range(LANES):
                if fetched < block.n_upcoming:
                    prefetch(block.upcoming + fetched)
                    fetched += 4 * LANES
                square[r] = load(rows + (i + r) * n_dims + d) - high - low
            transpose(
                <float*>square, LANES, columns + d * BLOCK + i, BLOCK, lanes_left(n_dims - d), LANES
            )
    if model.n_components < 32:
        block.n_upcoming = 0


cdef inline void score_tile(
    int n_components, int n_vectors, Block* block, const Model* model, Py_ssize_t k, Py_ssize_t i,
) noexcept nogil:
    """Some components on some vectors of samples. Constant counts keep the sums in registers."""
    cdef vf sums[MOST_TILE_COMPONENTS][TILE_VECTORS]
    cdef vf slope, offset, z
    cdef const float* parameters = component(model, k)
    cdef const float* x = block.columns + i
    cdef float* scores = block.scores + k * BLOCK + i
    cdef Py_ssize_t d, width = model.width
    cdef int c, v
    for c in range(n_components):
        for v in range(n_vectors):
            sums[c][v] = splat(model.constants[k + c])
    for d in range(model.n_dims):
        for c in range(n_components):
            slope = splat(parameters[3 * c * width + d])
            offset = splat(parameters[(3 * c + 1) * width + d])
            for v in range(n_vectors):
                z = load(x + d * BLOCK + v * LANES) * slope + offset
                sums[c][v] -= z * z
    for c in range(n_components):
        for v in range(n_vectors):
            store(scores + c * BLOCK + v * LANES, sums[c][v])


cdef inline void score_components(
    int n_components, Block* block, const Model* model, Py_ssize_t k,
) noexcept nogil:
    cdef Py_ssize_t i = 0
    while i + (TILE_VECTORS - 1) * LANES < block.n:
        score_tile(n_components, TILE_VECTORS, block, model, k, i)
        i += TILE_VECTORS * LANES
    while i < block.n:
        score_tile(n_components, 1, block, model, k, i)
        i += LANES


cdef void score_columns(Block* block, const Model* model) noexcept nogil:
    """log2 of every weighted density, with a sample in each lane."""
    cdef Py_ssize_t k = 0, fetched = 0, due = 0
    cdef Py_ssize_t share = groups_of(block.n_upcoming * (REGISTERS // 8), model.n_components)
    while k + REGISTERS // 8 <= model.n_components:
        due = min(due + share, block.n_upcoming)
        while fetched < due:
            prefetch(block.upcoming + fetched)
            fetched += 64
        score_components(REGISTERS // 8, block, model, k)
        k += REGISTERS // 8
    while k < model.n_components:
        score_components(1, block, model, k)
        k += 1


cdef void score_rows(Block* block, const Model* model) noexcept nogil:
    """The same scores as `score_columns`, with a dimension in each lane: for a few long rows."""
    cdef int picks[MOST_LANES]
    cdef float scores[MOST_LANES]
    cdef Py_ssize_t k, i
    cdef int c
    for k from 0 <= k < model.n_components by LANES:
        for c in range(LANES):
            picks[c] = <int>min(k + c, model.n_components - 1)
            store(block.scores + (k + c) * BLOCK, splat(0))
        for i in range(block.n):
            store(scores, score_pairs(model, block.rows + i * model.width, 0, picks))
            for c in range(LANES):
                block.scores[(k + c) * BLOCK + i] = scores[c]


cdef void score_block(
    Block* block, const Model* model, const Samples* samples, Py_ssize_t first, bint keep_rows,
) noexcept nogil:
    cdef Py_ssize_t row_bytes = model.n_dims * (8 if samples.is_double else 4)
    cdef Py_ssize_t n_later = max(0, samples.n - first - BLOCK)
    block.upcoming = samples.data + (samples.n - n_later) * row_bytes
    block.n_upcoming = min(<Py_ssize_t>BLOCK, n_later) * row_bytes
    block.has_columns = 2 * samples.n * (model.width // LANES + 2) >= model.n_dims
    keep_rows |= samples.is_double or n_later * model.n_dims < LANES
    if block.has_columns and not keep_rows:
        load_columns(block, model, <const float*>(samples.data + first * row_bytes))
    else:
        load_rows(block, model, samples, first)
        if block.has_columns:
            rows_to_columns(block, model)
    if block.has_columns:
        score_columns(block, model)
    else:
        score_rows(block, model)


cdef void find_peaks(Block* block, Py_ssize_t n_scores) noexcept nogil:
    """Each sample's best score, which is also its log-density if only that component counts."""
    cdef const float* scores = block.scores
    cdef Py_ssize_t i, k
    cdef vf peak, other
    for i from 0 <= i < block.n by LANES:
        peak = other = load(scores + (n_scores - 1) * BLOCK + i)
        for k in range(0, n_scores - 1, 2):
            peak = vmax(peak, load(scores + k * BLOCK + i))
            other = vmax(other, load(scores + (k + 1) * BLOCK + i))
        peak = vmax(peak, other)
        store(block.peak + i, peak)
        store(block.log_density + i, peak * splat(M_LN2))


cdef void add_densities(Block* block, Py_ssize_t n_scores) noexcept nogil:
    """Log-sum-exp. Leaves in `scores` each density over the peak, and their sum in `total`."""
    cdef float* scores = block.scores
    cdef Py_ssize_t i, k
    cdef vf peak, density, total
    find_peaks(block, n_scores)
    for i from 0 <= i < block.n by LANES:
        peak, total = load(block.peak + i), splat(0)
        for k in range(n_scores):
            density = vexp2(load(scores + k * BLOCK + i) - peak)
            store(scores + k * BLOCK + i, density)
            total += density
        store(block.total + i, total)
        store(block.log_density + i, (peak + vlog2(total)) * splat(M_LN2))


cdef void set_model(Model* model, Parameters source) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(model.n_components):
        set_component(
            model, k, source.weights[k], source.means + k * model.n_dims,
            source.variances + k * model.n_dims,
        )
