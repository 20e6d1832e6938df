# A face's pixels to its vector, as one chain of stages. `reference/embedding.py` documents it.

cimport cython
from libc.math cimport sqrt
from libc.string cimport memcpy

from fastface._core.simd cimport (
    LANES, from_bits, lanes_left, load_first, splat, splat_bits, store_first, to_bits, vexp2, vf,
    vlog2, vmax,
)
from fastface._core.tasks cimport Buffer, allocate, clear, groups_of, require

from .blocks cimport BLOCK, Model, Samples
from .blurring cimport Grey, blur_floats, blur_grey, view_grey
from .dct cimport DctPlan, PatchDct, dct_floats, transform_patches
from .gaussians cimport Gaussians
from .patches cimport PatchGrid, grid_floats, normalize_grid
from .pixels cimport sample_points, standardize_values, suits_sampling, sum_powers, take_logs
from .sequential cimport Chain, Sequential, run_chain
from .statistics cimport StatisticsJob, collect_statistics, statistics_floats

import numpy as np

cdef enum:
    MOST_BRANCHES = 4


cdef struct Branch:
    const float* surface  # (3, n_points)
    Py_ssize_t n_points
    float shadow
    const Chain* network


cdef struct FreeParts:
    Py_ssize_t height
    Py_ssize_t width
    const DctPlan* dct
    PatchGrid grid        # without its weights, which are each face's own
    Model world
    const int* spans
    const float* origins  # (n_components, 1 + n_dims)
    const float* factors  # (n_components, 1 + 2 * n_dims)
    float power
    const float* mean


cdef inline float* take(float** scratch, Py_ssize_t n) noexcept nogil:
    """Room for n floats on whole cache lines, off the front of the scratch."""
    cdef float* start = scratch[0]
    scratch[0] += room(n)
    return start


cdef inline Py_ssize_t room(Py_ssize_t n) noexcept nogil:
    return groups_of(n, 16) * 16


cdef float scale_to_length(float* values, Py_ssize_t n, double wanted) noexcept nogil:
    """Returns the length that they had."""
    cdef double length = sqrt(sum_powers(values, n, 0, True))
    cdef float gain = <float>(wanted / max(length, 1e-15))
    cdef Py_ssize_t i
    for i in range(n):
        values[i] *= gain
    return <float>length


cdef void raise_to_power(float* values, Py_ssize_t n, float power) noexcept nogil:
    """Keep each sign. All share a factor of 2 ** -20, which keeps the exponents negative."""
    cdef vf value, size
    cdef Py_ssize_t i
    cdef int lanes
    for i from 0 <= i < n by LANES:
        lanes = lanes_left(n - i)
        value = load_first(values + i, lanes)
        size = vmax(from_bits(to_bits(value) & splat_bits(0x7fffffff)), splat(1e-15))
        size = vexp2(vlog2(size) * splat(power) - splat(20))
        value = from_bits(to_bits(size) | (to_bits(value) & ~splat_bits(0x7fffffff)))
        store_first(values + i, value, lanes)


cdef void normalize_sums(
    const FreeParts* parts, const StatisticsJob* sums, float* out,
) noexcept nogil:
    cdef Py_ssize_t k, d, n = parts.world.n_components, n_dims = parts.world.n_dims
    cdef Py_ssize_t width = 1 + 2 * n_dims
    cdef double share, total = 1e-30
    cdef const float* origin
    cdef float* moves
    for k in range(n):
        total += sums.counts[k]
    cdef double per_patch = 1 / total
    for k in range(n):
        share, moves = sums.counts[k] * per_patch, out + k * width
        origin = parts.origins + k * (1 + n_dims)
        moves[0] = sqrt(share) - origin[0]
        for d in range(n_dims):
            moves[1 + d] = sums.first[k * n_dims + d] * per_patch
            moves[1 + n_dims + d] = sums.second[k * n_dims + d] * per_patch - share * origin[1 + d]
    for d in range(n * width):
        out[d] *= parts.factors[d]
    raise_to_power(out, n * width, parts.power)
    for k in range(n):
        scale_to_length(out + k * width, width, 1 / sqrt(n))
    for d in range(n * width):
        out[d] -= parts.mean[d]


cdef inline Py_ssize_t fisher_length(const FreeParts* parts) noexcept nogil:
    return parts.world.n_components * (1 + 2 * parts.world.n_dims)


cdef Py_ssize_t fisher_floats(const FreeParts* parts) noexcept nogil:
    cdef Py_ssize_t n = parts.grid.n_rows * parts.grid.n_columns
    return (
        room(n) + 2 * room(n * parts.world.n_dims) + room(2 * fisher_length(parts))
        + max(
            dct_floats(parts.dct, parts.height, parts.width), grid_floats(&parts.grid),
            statistics_floats(&parts.world),
        )
    )


cdef bint find_fisher_vector(
    const FreeParts* parts, const float* logs, const float* visibility, float* out, float* scratch,
) noexcept nogil:
    """False if a value is not finite."""
    cdef PatchGrid grid = parts.grid
    cdef Py_ssize_t row, n = grid.n_rows * grid.n_columns, n_dims = parts.world.n_dims
    cdef Py_ssize_t n_components = parts.world.n_components
    cdef float* weights = take(&scratch, n)
    cdef float* coefficients = take(&scratch, n * n_dims)
    cdef float* patches = take(&scratch, n * n_dims)
    cdef double* sums = <double*>take(&scratch, 2 * fisher_length(parts))
    for row in range(grid.n_rows):
        memcpy(weights + row * grid.n_columns, visibility, grid.n_columns * sizeof(float))
    grid.weights = weights
    if not transform_patches(parts.dct, logs, parts.height, parts.width, coefficients, scratch):
        return False
    normalize_grid(&grid, coefficients, patches, scratch)
    cdef StatisticsJob job = StatisticsJob(
        &parts.world, Samples(<const char*>patches, n, False), weights, False, parts.spans,
        sums, sums + n_components, sums + n_components * (1 + n_dims), 0,
    )
    if not collect_statistics(&job, scratch):
        return False
    normalize_sums(parts, &job, out)
    return True


cdef const float* floats_of(values, tuple shape) except NULL:
    require(values.shape == shape and values.flags.c_contiguous, "an array's shape or order")
    cdef const float[::1] flat = values.reshape(-1)
    return &flat[0]


cdef FreeParts view_parts(parts) except *:
    cdef FreeParts viewed
    cdef const int[:, ::1] spans = parts.spans
    viewed.height, viewed.width = parts.shape
    viewed.dct, viewed.world = &(<PatchDct?>parts.dct).plan, (<Gaussians?>parts.world).model
    viewed.world.negligible = 1e-5  # spans leave out more than this already
    cdef Py_ssize_t i, n = viewed.world.n_components, n_dims = viewed.world.n_dims
    cdef Py_ssize_t patch = viewed.dct.patch, step = viewed.dct.step
    require(patch <= min(viewed.height, viewed.width), "the patches' size")
    require(viewed.dct.n_coefficients + 2 == n_dims, "the patches' dimension")
    cdef Py_ssize_t n_rows = (viewed.height - patch) // step + 1
    cdef Py_ssize_t n_columns = (viewed.width - patch) // step + 1
    require(spans.shape[0] * BLOCK >= n_rows * n_columns and spans.shape[1] == 2, "the spans")
    for i in range(spans.shape[0]):
        require(0 <= spans[i, 0] < spans[i, 1] <= n, "a span's ends")
    viewed.grid = PatchGrid(
        n_rows, n_columns, n_dims - 2, floats_of(parts.gains, (n_columns, n_dims - 2)), NULL,
        floats_of(parts.xs, (n_columns,)), floats_of(parts.ys, (n_rows,)), parts.softness,
    )
    viewed.spans, viewed.power = &spans[0, 0], parts.power
    viewed.origins = floats_of(parts.origins, (n, 1 + n_dims))
    viewed.factors = floats_of(parts.factors, (n, 1 + 2 * n_dims))
    viewed.mean = floats_of(parts.mean, (fisher_length(&viewed),))
    return viewed


@cython.final
cdef class Embedder:
    cdef Branch branches[MOST_BRANCHES]
    cdef Py_ssize_t n_branches, n_identity, n_vector, n_points, n_working
    cdef FreeParts parts
    cdef const Chain* detail
    cdef const Chain* rating
    cdef double detail_share
    cdef tuple owners  # of all that the pointers lead to

    def __init__(self, branches, parts, Sequential detail, double detail_share, Sequential rating):
        self.owners = tuple(branches), parts, detail, rating
        self.n_branches, self.parts = len(branches), view_parts(parts)
        require(0 < self.n_branches <= MOST_BRANCHES, "the number of branches")
        self.detail, self.rating, self.detail_share = &detail.chain, &rating.chain, detail_share
        self.n_identity = (<Sequential?>branches[0].network).chain.n_outputs
        self.n_vector = self.n_identity + self.detail.n_outputs
        self.n_working = max(fisher_floats(&self.parts), self.detail.n_scratch)
        self.n_working = max(self.n_working, self.rating.n_scratch)
        require(self.detail.n_inputs == fisher_length(&self.parts), "the detail's inputs")
        require(self.rating.n_inputs == self.n_vector + 2, "the rating's inputs")
        cdef Py_ssize_t i, n
        cdef const Chain* network
        for i in range(self.n_branches):
            branch = branches[i]
            n, network = branch.surface.shape[1], &(<Sequential?>branch.network).chain
            require(network.n_inputs == (n if i else self.detail.n_inputs), "a network's inputs")
            require(network.n_outputs == self.n_identity, "a network's outputs")
            self.branches[i] = Branch(floats_of(branch.surface, (3, n)), n, branch.shadow, network)
            self.n_points = max(self.n_points, n)
            self.n_working = max(self.n_working, network.n_scratch)
        require(self.branches[0].n_points == self.parts.height * self.parts.width, "the grid")

    def embed(
        self, image, double sigma, const double[:, :, ::1] matrices, const float[::1] visibility,
    ):
        cdef Grey grey = view_grey(image)
        require(suits_sampling(grey.height, grey.width), "the image's size")
        require(matrices.shape[0] == self.n_branches, "a matrix for each branch")
        require(matrices.shape[1] == 2 and matrices.shape[2] == 4, "the matrices' shape")
        require(visibility.shape[0] == self.parts.grid.n_columns, "a weight for each column")
        result = np.empty(self.n_vector + self.rating.n_outputs, np.float32)
        cdef float[::1] out = result
        cdef Buffer scratch = allocate(
            room(grey.height * grey.width) + room(self.n_points) + room(self.detail.n_inputs)
            + 2 * room(self.n_vector + 2) + max(self.n_working, blur_floats(&grey))
        )
        cdef float deviation
        cdef bint finite
        with nogil:
            finite = self.run(
                &grey, sigma, &matrices[0, 0, 0], &visibility[0], &out[0], &deviation, scratch.data
            )
        if not finite:
            raise FloatingPointError("a pixel is not finite")
        return result, deviation

    cdef bint run(
        self, const Grey* grey, double sigma, const double* matrices, const float* visibility,
        float* out, float* deviation, float* scratch,
    ) noexcept nogil:
        cdef float* smooth = take(&scratch, grey.height * grey.width)
        cdef float* pixels = take(&scratch, self.n_points)
        cdef float* fisher = take(&scratch, self.detail.n_inputs)
        cdef float* vector = take(&scratch, self.n_vector + 2)
        cdef float* outputs = take(&scratch, self.n_vector + 2)
        cdef float* detail = vector + self.n_identity
        cdef const Branch* branch
        cdef Py_ssize_t i, d
        blur_grey(grey, sigma, smooth, scratch)
        clear(vector, self.n_identity)
        for i in range(self.n_branches):
            branch = &self.branches[i]
            sample_points(
                smooth, grey.height, grey.width, matrices + 8 * i, branch.surface, branch.n_points,
                pixels,
            )
            if i == 0:
                memcpy(scratch, pixels, branch.n_points * sizeof(float))
                deviation[0] = standardize_values(scratch, branch.n_points)
            take_logs(pixels, branch.n_points, branch.shadow, pixels)
            if i == 0 and not find_fisher_vector(&self.parts, pixels, visibility, fisher, scratch):
                return False
            run_chain(branch.network, pixels if i else fisher, outputs, scratch)
            for d in range(self.n_identity):
                vector[d] += outputs[d]
        run_chain(self.detail, fisher, detail, scratch)
        vector[self.n_vector] = scale_to_length(
            vector, self.n_identity, sqrt(1 - self.detail_share)
        )
        vector[self.n_vector + 1] = scale_to_length(
            detail, self.detail.n_outputs, sqrt(self.detail_share)
        )
        memcpy(out, vector, self.n_vector * sizeof(float))
        run_chain(self.rating, vector, out + self.n_vector, scratch)
        return True
