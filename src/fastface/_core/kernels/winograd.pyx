# Winograd's F(2x2, 3x3) and F(4x4, 3x3), as given by Lavin and Gray (2016).
#
# A tile of inputs is transformed, each of its places takes a 1x1 convolution of its own, and the
# result is transformed back. That needs 4/9 or 1/4 of the direct method's products.

from fastface._core.simd cimport LANES, load, max_unless_negative, splat, store, vf

from .convolutions cimport Filters, convolve_row


cdef inline void transform_inputs(
    int tile, const float* source, Py_ssize_t source_stride, float* out, Py_ssize_t stride,
) noexcept nogil:
    """Along one axis, from tile + 2 vectors to as many."""
    cdef vf d[6]
    cdef vf even, odd
    cdef int i
    for i in range(tile + 2):
        d[i] = load(source + i * source_stride)
    if tile == 2:
        store(out, d[0] - d[2])
        store(out + stride, d[1] + d[2])
        store(out + 2 * stride, d[2] - d[1])
        store(out + 3 * stride, d[1] - d[3])
    else:
        even, odd = d[4] - splat(4) * d[2], d[3] - splat(4) * d[1]
        store(out + stride, even + odd)
        store(out + 2 * stride, even - odd)
        even, odd = d[4] - d[2], d[3] - d[1]
        store(out, even - splat(4) * (d[2] - d[0]))
        store(out + 3 * stride, even + splat(2) * odd)
        store(out + 4 * stride, even - splat(2) * odd)
        store(out + 5 * stride, d[5] - d[3] - splat(4) * odd)


cdef inline void transform_products(
    int tile, const float* source, Py_ssize_t stride, vf* out,
) noexcept nogil:
    """Along one axis, from tile + 2 vectors to `tile` of them."""
    cdef vf m[6]
    cdef int i
    for i in range(tile + 2):
        m[i] = load(source + i * stride)
    if tile == 2:
        out[0] = m[0] + (m[1] + m[2])
        out[1] = (m[1] - m[2]) - m[3]
    else:
        out[0] = m[0] + (m[1] + m[2]) + (m[3] + m[4])
        out[1] = (m[1] - m[2]) + splat(2) * (m[3] - m[4])
        out[2] = (m[1] + m[2]) + splat(4) * (m[3] + m[4])
        out[3] = (m[1] - m[2]) + splat(8) * (m[3] - m[4]) + m[5]


cdef inline void read_tile(
    int tile, const float* corner, Py_ssize_t channels, Py_ssize_t row_stride, float* out,
    Py_ssize_t place_stride,
) noexcept nogil:
    cdef vf half[6][6]
    cdef Py_ssize_t c
    cdef int i
    for c from 0 <= c < channels by LANES:
        for i in range(tile + 2):
            transform_inputs(tile, corner + i * row_stride + c, channels, <float*>half[i], LANES)
        for i in range(tile + 2):
            transform_inputs(
                tile, <float*>&half[0][i], 6 * LANES, out + i * place_stride + c,
                (tile + 2) * place_stride,
            )


cdef inline void write_tile(
    int tile, const Filters* filters, const float* products, Py_ssize_t place_stride,
    float* corner, Py_ssize_t row_stride,
) noexcept nogil:
    cdef vf half[6][4]
    cdef vf column[4]
    cdef vf value
    cdef Py_ssize_t c, channels = filters.n_outputs
    cdef bint relu = filters.relu
    cdef int i, j
    for c from 0 <= c < channels by LANES:
        for i in range(tile + 2):
            transform_products(
                tile, products + i * (tile + 2) * place_stride + c, place_stride, half[i]
            )
        for j in range(tile):
            transform_products(tile, <float*>&half[0][j], 4 * LANES, column)
            for i in range(tile):
                value = column[i] + load(filters.bias + c)
                if relu:
                    value = max_unless_negative(value, splat(0))
                store(corner + i * row_stride + j * channels + c, value)


cdef inline Py_ssize_t tiles_at_once(const Filters* filters) noexcept nogil:
    return 24 if filters.n_inputs + filters.n_outputs <= 64 else 18


cdef inline Py_ssize_t place_floats(const Filters* filters) noexcept nogil:
    """One place's inputs and products. An odd count of cache lines spreads them over the cache."""
    return tiles_at_once(filters) * (filters.n_inputs + filters.n_outputs) + 16


cdef Py_ssize_t winograd_floats(const Filters* filters, int tile) noexcept nogil:
    return (tile + 2) * (tile + 2) * place_floats(filters)


cdef inline void convolve_by(
    int tile, const Filters* filters, const float* bordered, Py_ssize_t height, Py_ssize_t width,
    float* out, float* inputs,
) noexcept nogil:
    cdef Py_ssize_t n_inputs = filters.n_inputs, n_outputs = filters.n_outputs
    cdef Py_ssize_t across = width // tile, n_tiles = across * (height // tile)
    cdef Py_ssize_t first, n, i, y, x, stride = place_floats(filters)
    cdef float* products = inputs + tiles_at_once(filters) * n_inputs
    cdef Filters place = Filters(NULL, NULL, n_inputs, n_outputs, 1, 1, False)
    for first from 0 <= first < n_tiles by tiles_at_once(filters):
        n = min(tiles_at_once(filters), n_tiles - first)
        for i in range(n):
            y, x = (first + i) // across * tile, (first + i) % across * tile
            read_tile(
                tile, bordered + (y * (width + 2) + x) * n_inputs, n_inputs,
                (width + 2) * n_inputs, inputs + i * n_inputs, stride,
            )
        for i in range((tile + 2) * (tile + 2)):
            place.weights = filters.weights + i * n_inputs * n_outputs
            convolve_row(&place, inputs + i * stride, 0, n, products + i * stride)
        for i in range(n):
            y, x = (first + i) // across * tile, (first + i) % across * tile
            write_tile(
                tile, filters, products + i * n_outputs, stride,
                out + (y * width + x) * n_outputs, width * n_outputs,
            )


cdef void convolve_tiles(
    const Filters* filters, int tile, const float* bordered, Py_ssize_t height, Py_ssize_t width,
    float* out, float* scratch,
) noexcept nogil:
    if tile == 2:
        convolve_by(2, filters, bordered, height, width, out, scratch)
    else:
        convolve_by(4, filters, bordered, height, width, out, scratch)
