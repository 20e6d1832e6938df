# A convolution in integers, with an output channel in each lane.
#
# The map is rounded to 16 bits, of which an instruction multiplies twice as many as floats. That
# gains about as much as Winograd's algorithm would in floats, with a sixth of the weights to fetch,
# which matters because a camera's frames push them out of the cache.

from libc.string cimport memset

from fastface._core.simd cimport (
    LANES, add_pair_products, from_integers, load, load_bytes, max_unless_negative, prefetch, splat,
    splat_bits, store, vf, vu,
)

from .convolutions cimport PANEL
from .quantized cimport round_values, rounding_unit


cdef enum:
    TILE = 8  # vectors of sums: those of one panel, for as many pixels as that leaves room for


cdef float round_map(const ByteFilters* filters, const float* values, short* out) noexcept nogil:
    """Write the map inside a border of zeros. Returns the value of one level."""
    cdef Py_ssize_t y, pixel = filters.n_inputs, row = filters.width * pixel
    cdef float unit = rounding_unit(values, filters.height * row, filters.top_level)
    memset(out, 0, (row + 3 * pixel) * sizeof(short))
    out += row + 3 * pixel
    for y in range(filters.height):
        round_values(values + y * row, row, unit, out)
        memset(out + row, 0, 2 * pixel * sizeof(short))
        out += row + 2 * pixel
    memset(out, 0, (row + pixel + 1) * sizeof(short))
    return unit


cdef inline void sum_tile(
    int n_pixels, int n_vectors, const signed char* weights, Py_ssize_t n_taps,
    const short** corners, Py_ssize_t row_stride, vu* sums,
) noexcept nogil:
    """Each pixel reads three runs of `n_taps`, from its top left input."""
    cdef Py_ssize_t row, at, next_panel = 3 * n_taps * PANEL
    cdef vu pairs[2]
    cdef int p, v
    for p in range(TILE):
        sums[p] = splat_bits(0)
    for row in range(3):
        for at in range(row * row_stride, row * row_stride + n_taps, 2):
            prefetch(weights + next_panel)
            for v in range(n_vectors):
                pairs[v] = load_bytes(weights + 2 * v * LANES)
            weights += 2 * PANEL
            for p in range(n_pixels):
                for v in range(n_vectors):
                    sums[p * n_vectors + v] = add_pair_products(
                        sums[p * n_vectors + v], pairs[v], corners[p] + at
                    )


cdef inline void convolve_channels(
    int n_pixels, int n_vectors, const ByteFilters* filters, const short* levels, float unit,
    Py_ssize_t channel, float* out,
) noexcept nogil:
    """Some vectors of output channels, for every pixel. The last tile may repeat a pixel."""
    cdef Py_ssize_t stride = filters.stride, row_stride = (filters.width + 2) * filters.n_inputs
    cdef Py_ssize_t width = groups_of(filters.width, stride)
    cdef Py_ssize_t n = groups_of(filters.height, stride) * width
    cdef Py_ssize_t n_taps = groups_of(3 * filters.n_inputs, 2) * 2, first, x = 0
    cdef const signed char* weights = (
        filters.weights + 3 * n_taps * (channel - channel % PANEL) + 2 * (channel % PANEL)
    )
    cdef const short* corners[TILE]
    cdef vu sums[TILE]
    cdef vf value
    cdef int p, v
    for first from 0 <= first < n by n_pixels:
        for p in range(n_pixels):
            corners[p] = levels + x * stride * filters.n_inputs
            x += first + p + 1 < n
            if x == width:
                x, levels = 0, levels + stride * row_stride
        sum_tile(n_pixels, n_vectors, weights, n_taps, corners, row_stride, sums)
        for p in range(n_pixels):
            for v in range(n_vectors):
                value = (
                    from_integers(sums[p * n_vectors + v])
                    * (load(filters.scales + channel + v * LANES) * splat(unit))
                    + load(filters.bias + channel + v * LANES)
                )
                store(
                    out + min(first + p, n - 1) * filters.n_outputs + channel + v * LANES,
                    max_unless_negative(value, splat(0)) if filters.relu else value,
                )


cdef void convolve_map(
    const ByteFilters* shared, const float* values, float* out, float* scratch,
) noexcept nogil:
    cdef ByteFilters filters = shared[0]  # a copy that no store can alias
    cdef float unit = round_map(&filters, values, <short*>scratch)
    cdef int n_vectors = 1 if LANES == 16 else 2
    cdef Py_ssize_t channel
    for channel from 0 <= channel < filters.n_outputs by n_vectors * LANES:
        convolve_channels(
            TILE // n_vectors, n_vectors, &filters, <short*>scratch, unit, channel, out
        )
