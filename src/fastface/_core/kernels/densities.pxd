# A diagonal mixture laid out for the kernels, and the stages that score one block of samples.

from libc.stdint cimport uint64_t
from libc.string cimport memset

from fastface._core.simd cimport LANES, MOST_LANES, fold, lanes_at_least, load, padded, splat, vf


cdef enum:
    BLOCK = 64  # samples at a time: one bit of a uint64 each
    TILE_VECTORS = 4
    MOST_TILE_COMPONENTS = 4


cdef float[BLOCK] ONES  # the weights of unweighted samples


cdef struct Model:
    Py_ssize_t n_components
    Py_ssize_t n_dims
    Py_ssize_t width      # n_dims, padded to whole vectors
    float* components     # (n_components, 3, width): slope, offset and mean; padding is zero
    float* constants      # (n_components,)
    const double* centre  # (n_dims,)
    float* centre_parts   # (2, width): the centre rounded to float32, and what that leaves out
    float negligible      # a smaller responsibility is left out of the statistics


cdef struct Parameters:
    double* weights    # (n_components,)
    double* means      # (n_components, n_dims)
    double* variances  # (n_components, n_dims)


cdef struct Samples:
    const char* data  # (n, n_dims), row-major
    Py_ssize_t n
    bint is_double


cdef struct Block:
    int n
    float* rows     # (BLOCK, width)
    float* columns  # (n_dims, BLOCK)
    bint has_columns
    float* scores   # (n_components, BLOCK)
    const char* upcoming  # the next block's samples, fetched while this one is scored
    Py_ssize_t n_upcoming
    float peak[BLOCK]
    float total[BLOCK]
    float log_density[BLOCK]


cdef void finish_component(Model* model, Py_ssize_t k, double weight) noexcept nogil

cdef void set_component(
    Model* model, Py_ssize_t k, double weight, const double* mean, const double* variance,
) noexcept nogil

cdef void set_model(Model* model, Parameters source) noexcept nogil

cdef void load_rows(
    Block* block, const Model* model, const Samples* samples, Py_ssize_t first,
) noexcept nogil

cdef void rows_to_columns(Block* block, const Model* model) noexcept nogil

cdef void score_columns(Block* block, const Model* model) noexcept nogil

cdef void score_block(
    Block* block, const Model* model, const Samples* samples, Py_ssize_t first, bint keep_rows,
) noexcept nogil

cdef void find_peaks(Block* block, Py_ssize_t n_scores) noexcept nogil

cdef void add_densities(Block* block, Py_ssize_t n_scores) noexcept nogil


cdef inline Parameters parameters_at(double* values, const Model* model) noexcept nogil:
    """View a flat array of weights, then means, then variances."""
    cdef Py_ssize_t n = model.n_components
    return Parameters(values, values + n, values + n + n * model.n_dims)


cdef inline Py_ssize_t model_floats(Py_ssize_t n_components, Py_ssize_t n_dims) noexcept nogil:
    return 3 * n_components * padded(n_dims) + padded(n_components)


cdef inline void place_model(Model* model, float* memory) noexcept nogil:
    model.components = memory
    model.constants = memory + 3 * model.n_components * model.width


cdef inline float* component(const Model* model, Py_ssize_t k) noexcept nogil:
    return model.components + 3 * k * model.width


cdef inline double row_work(const Model* model) noexcept nogil:
    return model.n_components * (2.0 * model.n_dims + 16) + 16 * model.width


cdef inline Py_ssize_t block_floats(const Model* model) noexcept nogil:
    return BLOCK * (2 * model.width + padded(model.n_components))


cdef inline void place_block(Block* block, const Model* model, float* scratch) noexcept nogil:
    block.rows = scratch
    block.columns = scratch + BLOCK * model.width
    block.scores = scratch + 2 * BLOCK * model.width
    block.upcoming, block.n_upcoming = NULL, 0


cdef inline vf distance_quarter(
    const Model* model, const float* rows, Py_ssize_t row_stride, const int* picks,
) noexcept nogil:
    """Partial sums of squares for four pairs, a quarter of a vector apart, in one vector."""
    cdef const float* parameters[4]
    cdef vf sums[4]
    cdef vf z
    cdef Py_ssize_t d, width = model.width
    cdef int i
    for i in range(4):
        parameters[i] = component(model, picks[i * (LANES // 4)])
        sums[i] = splat(0)
    for d from 0 <= d < width by LANES:
        for i in range(4):
            z = load(rows + i * (LANES // 4) * row_stride + d) * load(parameters[i] + d)
            z += load(parameters[i] + width + d)
            sums[i] += z * z
    return fold(fold(sums[0], sums[2]), fold(sums[1], sums[3]))


cdef inline vf score_pairs(
    const Model* model, const float* rows, Py_ssize_t row_stride, const int* picks,
) noexcept nogil:
    """log2 of the weighted density of component picks[i] at row i, for LANES such pairs."""
    cdef vf quarters[4]
    cdef float constants[MOST_LANES]
    cdef int i
    for i in range(LANES):
        constants[i] = model.constants[picks[i]]
    for i in range(LANES // 4):
        quarters[i] = distance_quarter(model, rows + i * row_stride, row_stride, picks + i)
    if LANES == 16:
        quarters[0], quarters[1] = fold(quarters[0], quarters[2]), fold(quarters[1], quarters[3])
    return load(constants) - (quarters[0] if LANES == 4 else fold(quarters[0], quarters[1]))


cdef inline uint64_t present(const Block* block) noexcept nogil:
    """A bit for each sample in the block."""
    return ~(<uint64_t>0) >> (BLOCK - block.n)


cdef inline bint all_finite(const Block* block) noexcept nogil:
    """NaN, infinity and float32 overflow in a sample all end as a peak that is NaN or -inf."""
    cdef uint64_t bad = 0
    cdef int i
    for i from 0 <= i < block.n by LANES:
        bad |= (lanes_at_least(load(block.peak + i), splat(-3e38)) ^ ((1 << LANES) - 1)) << i
    return not bad & present(block)


cdef inline double sum_log_densities(const Block* block, const float* weights) noexcept nogil:
    cdef double sums[8]
    cdef int i, j
    memset(sums, 0, sizeof(sums))
    for i in range(0, block.n - 7, 8):
        for j in range(8):
            sums[j] += <double>block.log_density[i + j] * weights[i + j]
    for i in range(block.n - block.n % 8, block.n):
        sums[0] += <double>block.log_density[i] * weights[i]
    return (sums[0] + sums[1] + sums[2] + sums[3]) + (sums[4] + sums[5] + sums[6] + sums[7])
