# Making a crop: resampling along a surface, and zero mean and unit variance.

from libc.math cimport sqrt

from fastface._core.simd cimport (
    LANES, MOST_LANES, lane_sum, lanes_left, load, load_first, splat, store, vf, vmin, where_above,
)
from fastface._core.tasks cimport require

import numpy as np


cdef double sum_powers(
    const float* values, Py_ssize_t n, float origin, bint squared,
) noexcept nogil:
    """The sum of (values - origin), or of its squares."""
    cdef vf sums[4]
    cdef vf deviation
    cdef double total = 0
    cdef Py_ssize_t start, i, v, whole = n - n % (4 * LANES)
    for start in range(0, whole, 4096):
        for v in range(4):
            sums[v] = splat(0)
        for i from start <= i < min(start + 4096, whole) by 4 * LANES:
            for v in range(4):
                deviation = load(values + i + v * LANES) - splat(origin)
                sums[v] += deviation * deviation if squared else deviation
        total += lane_sum(sums[0] + sums[1] + sums[2] + sums[3])
    for i in range(whole, n):
        total += (<double>values[i] - origin) ** 2 if squared else values[i] - origin
    return total


cdef float standardize_values(float* values, Py_ssize_t n) noexcept nogil:
    cdef float mean = <float>(values[0] + sum_powers(values, n, values[0], False) / n)
    cdef float deviation = <float>sqrt(sum_powers(values, n, mean, True) / n)
    cdef float scale = 1 / deviation if deviation > 0 else 0
    cdef Py_ssize_t i
    for i in range(n):
        values[i] = (values[i] - mean) * scale
    return deviation


cdef inline vf project_points(
    const double* row, const float* surface, Py_ssize_t n, int lanes, float limit,
) noexcept nogil:
    """One coordinate in the image of some of n points, held between 0 and `limit`."""
    cdef vf place = splat(<float>row[3])
    cdef int axis
    for axis in range(3):
        place += splat(<float>row[axis]) * load_first(surface + axis * n, lanes)
    return vmin(where_above(place, splat(0), place), splat(limit))  # NaN becomes 0


cdef void sample_points(
    const float* image, Py_ssize_t height, Py_ssize_t width, const double* matrix,
    const float* surface, Py_ssize_t n, float* out,
) noexcept nogil:
    cdef float xs[MOST_LANES]
    cdef float ys[MOST_LANES]
    cdef const float* corner
    cdef float upper, lower
    cdef Py_ssize_t first, x, y, right, down
    cdef int i, lanes
    for first from 0 <= first < n by LANES:
        lanes = lanes_left(n - first)
        store(xs, project_points(matrix, surface + first, n, lanes, width - 1))
        store(ys, project_points(matrix + 4, surface + first, n, lanes, height - 1))
        for i in range(lanes):
            x, y = <Py_ssize_t>xs[i], <Py_ssize_t>ys[i]
            corner, right, down = image + y * width + x, x < width - 1, width * (y < height - 1)
            upper = corner[0] + (corner[right] - corner[0]) * (xs[i] - x)
            lower = corner[down] + (corner[down + right] - corner[down]) * (xs[i] - x)
            out[first + i] = upper + (lower - upper) * (ys[i] - y)


def standardize(float[:, ::1] image):
    cdef Py_ssize_t n = image.shape[0] * image.shape[1]
    cdef float deviation
    require(n > 0, "an empty image")
    with nogil:
        deviation = standardize_values(&image[0, 0], n)
    return deviation


def sample_surface(
    const float[:, ::1] image, const double[:, ::1] matrix, const float[:, ::1] surface,
):
    cdef Py_ssize_t n = surface.shape[1], height = image.shape[0], width = image.shape[1]
    require(0 < height < 1 << 24 and 0 < width < 1 << 24, "the image's size")
    require(matrix.shape[0] == 2 and matrix.shape[1] == 4 and surface.shape[0] == 3, "the map")
    result = np.empty(n, np.float32)
    cdef float[::1] out = result
    with nogil:
        sample_points(&image[0, 0], height, width, &matrix[0, 0], &surface[0, 0], n, &out[0])
    return result
