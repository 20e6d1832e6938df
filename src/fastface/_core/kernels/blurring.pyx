# A separable Gaussian blur. Rows are blurred across into a ring, and the ring is blurred down.

from libc.math cimport ceil, exp
from libc.string cimport memcpy

from fastface._core.simd cimport LANES, lanes_left, load, padded, splat, store_first, vf
from fastface._core.tasks cimport Buffer, allocate, clear, require

import numpy as np


cdef Grey view_grey(image) except *:
    cdef const unsigned char[:, :] levels
    cdef const float[:, :] floats
    require(image.size > 0, "an empty image")
    require(image.shape[1] == 1 or image.strides[1] == image.itemsize, "the image's strides")
    if image.itemsize == 1:
        levels = image
        return Grey(
            <const char*>&levels[0, 0], False, levels.shape[0], levels.shape[1], levels.strides[0]
        )
    floats = image
    return Grey(
        <const char*>&floats[0, 0], True, floats.shape[0], floats.shape[1], floats.strides[0]
    )


cdef inline void read_row(const Grey* image, Py_ssize_t y, float* out) noexcept nogil:
    cdef const unsigned char* row = <const unsigned char*>image.pixels + y * image.stride
    cdef Py_ssize_t x
    if image.is_float:
        memcpy(out, row, image.width * sizeof(float))
    else:
        for x in range(image.width):
            out[x] = row[x]


cdef inline void weigh_vectors(
    int n, const float** rows, const float* taps, int radius, Py_ssize_t x, int lanes, float* out,
) noexcept nogil:
    cdef vf sums[4]
    cdef Py_ssize_t at
    cdef int i, v
    for v in range(n):
        sums[v] = splat(taps[0]) * load(rows[0] + x + v * LANES)
    for i in range(1, radius + 1):
        for v in range(n):
            at = x + v * LANES
            sums[v] += splat(taps[i]) * (load(rows[-i] + at) + load(rows[i] + at))
    for v in range(n):
        store_first(out + x + v * LANES, sums[v], lanes)


cdef void weigh_rows(
    const float** rows, const float* taps, int radius, Py_ssize_t width, float* out,
) noexcept nogil:
    """The sum of padded rows[-radius] to rows[radius], by symmetric taps."""
    cdef Py_ssize_t x, whole = width - width % (4 * LANES)
    for x from 0 <= x < whole by 4 * LANES:
        weigh_vectors(4, rows, taps, radius, x, LANES, out)
    for x from whole <= x < width by LANES:
        weigh_vectors(1, rows, taps, radius, x, lanes_left(width - x), out)


cdef int find_taps(double sigma, float* taps) noexcept nogil:
    """From the middle outward. Returns the radius."""
    cdef int i, radius = <int>min(ceil(2.5 * sigma), <double>MOST_RADIUS)
    cdef double total = -1
    for i in range(radius + 1):
        taps[i] = <float>exp(-0.5 * (i / sigma) ** 2)
        total += 2 * taps[i]
    for i in range(radius + 1):
        taps[i] /= total
    return radius


cdef void blur_grey(const Grey* image, double sigma, float* out, float* scratch) noexcept nogil:
    cdef Py_ssize_t y, row, width = image.width, stride = padded(width)
    if not sigma > 0.3:
        for y in range(image.height):
            read_row(image, y, out + y * width)
        return
    cdef float taps[MOST_RADIUS + 1]
    cdef const float* across[2 * MOST_RADIUS + 1]
    cdef const float* down[2 * MOST_RADIUS + 1]
    cdef int i, radius = find_taps(sigma, taps), size = 2 * radius + 1
    cdef float* line = scratch + size * stride
    clear(line, stride + 2 * radius)
    for i in range(size):
        across[i] = line + i
    for y in range(image.height + radius):
        if y < image.height:
            read_row(image, y, line + radius)
            for i in range(radius):
                line[i], line[radius + width + i] = line[radius], line[radius + width - 1]
            weigh_rows(across + radius, taps, radius, stride, scratch + y % size * stride)
        if y >= radius:
            for i in range(size):
                row = min(max(y - 2 * radius + i, 0), image.height - 1)
                down[i] = scratch + <int>row % size * stride
            weigh_rows(down + radius, taps, radius, width, out + (y - radius) * width)


def blur(image, double sigma):
    cdef Grey grey = view_grey(image)
    result = np.empty((grey.height, grey.width), np.float32)
    cdef float[:, ::1] out = result
    cdef Buffer scratch = allocate(blur_floats(&grey))
    with nogil:
        blur_grey(&grey, sigma, &out[0, 0], scratch.data)
    return result
