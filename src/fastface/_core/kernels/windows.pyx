# A small grey view of a camera frame, with a pixel of the window in each lane.
#
# Only the pixels under a sample are read, so the cost follows the window's size alone.

from libc.math cimport floorf
from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memcpy

from fastface._core.simd cimport (
    LANES, MOST_LANES, from_bits, from_integers, lanes_at_least, load, multiply_pairs, padded,
    splat, splat_bits, store, to_bits, to_integers, vf, vmin, vu,
)
from fastface._core.tasks cimport require

import numpy as np

from fastface._core.reference.greys import WEIGHTS

cdef enum:
    RUN = 128  # pixels of a row that are summed together
    WHITE = 32768  # the sum of the grey weights

cdef float[MOST_LANES] LANE_NUMBERS = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]


cdef struct Frame:
    const unsigned char* pixels
    Py_ssize_t height
    Py_ssize_t width
    Py_ssize_t row_stride
    Py_ssize_t pixel_stride    # not negative
    Py_ssize_t channel_stride  # not negative; 0 for grey
    uint32_t weights[3]
    double matrix[2][3]
    float last_wide_x  # up to here, a pixel and the next can each be read as a word; -1 if never


cdef struct Points:
    float xs[RUN]
    float ys[RUN]
    int32_t offsets[RUN]   # of the pixel above and to the left
    float corners[4][RUN]  # the word at each of the four pixels around


cdef inline float grey_at(const Frame* frame, Py_ssize_t x, Py_ssize_t y) noexcept nogil:
    if not (0 <= x < frame.width and 0 <= y < frame.height):
        return 0
    cdef const unsigned char* pixel = frame.pixels + y * frame.row_stride + x * frame.pixel_stride
    return (
        pixel[0] * frame.weights[0] + pixel[frame.channel_stride] * frame.weights[1]
        + pixel[2 * frame.channel_stride] * frame.weights[2]
    )


cdef float sample_point(const Frame* frame, float x, float y) noexcept nogil:
    """For the image's edges, and for unusual strides."""
    if not (-1 < x < frame.width and -1 < y < frame.height):
        return 0
    cdef Py_ssize_t left = <Py_ssize_t>floorf(x), top = <Py_ssize_t>floorf(y)
    cdef float upper = grey_at(frame, left, top), lower = grey_at(frame, left, top + 1)
    upper += (grey_at(frame, left + 1, top) - upper) * (x - left)
    lower += (grey_at(frame, left + 1, top + 1) - lower) * (x - left)
    return upper + (lower - upper) * (y - top)


cdef inline vf grey_of(const Frame* frame, const float* words) noexcept nogil:
    """The brightness of the pixel in the low bytes of each word."""
    cdef vu bits = to_bits(load(words))
    if not frame.channel_stride:
        return from_integers((bits & splat_bits(0xff)) * splat_bits(WHITE))
    return from_integers(
        multiply_pairs(
            bits & splat_bits(0xff00ff), splat_bits(frame.weights[0] | frame.weights[2] << 16)
        )
        + multiply_pairs((bits >> 8) & splat_bits(0xff), splat_bits(frame.weights[1]))
    )


cdef inline void read_corners(
    const Frame* frame, Points* points, Py_ssize_t start, Py_ssize_t stop,
) noexcept nogil:
    cdef const unsigned char* pixel
    cdef Py_ssize_t i, corner
    for i in range(start, stop):
        pixel = frame.pixels + points.offsets[i]
        for corner in range(4):
            memcpy(
                &points.corners[corner][i],
                pixel + corner // 2 * frame.row_stride + corner % 2 * frame.pixel_stride, 4,
            )


cdef inline vf interpolate(const Frame* frame, const Points* points, Py_ssize_t i) noexcept nogil:
    cdef vf x = load(points.xs + i), y = load(points.ys + i)
    cdef vf across = x - from_integers(to_integers(x)), down = y - from_integers(to_integers(y))
    cdef vf upper = grey_of(frame, points.corners[0] + i)
    cdef vf lower = grey_of(frame, points.corners[2] + i)
    upper += (grey_of(frame, points.corners[1] + i) - upper) * across
    lower += (grey_of(frame, points.corners[3] + i) - lower) * across
    return upper + (lower - upper) * down


cdef inline bint is_interior(const Frame* frame, const Points* points, Py_ssize_t i) noexcept nogil:
    """Can a vector of points be read a word at a time?"""
    cdef vf x = load(points.xs + i), y = load(points.ys + i)
    cdef vf margin = vmin(
        vmin(x, splat(frame.last_wide_x) - x), vmin(y, splat(frame.height - 2) - y)
    )
    return lanes_at_least(margin, splat(0)) == (1 << LANES) - 1


cdef void sample_edge(
    const Frame* frame, const Points* points, Py_ssize_t start, float* greys,
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(start, start + LANES):
        greys[i] = sample_point(frame, points.xs[i], points.ys[i])


cdef void sample_run(
    const Frame* shared, double left, double top, Py_ssize_t n, float* greys,
) noexcept nogil:
    """Write n samples, from the window's (left, top) rightwards.

    Placing, reading and interpolating are separate loops, since together they wait on each other.
    """
    cdef Frame frame = shared[0]  # a copy that no store can alias
    cdef Points points
    cdef float x0 = frame.matrix[0][0] * left + frame.matrix[0][1] * top + frame.matrix[0][2]
    cdef float y0 = frame.matrix[1][0] * left + frame.matrix[1][1] * top + frame.matrix[1][2]
    cdef vf x, y, places = load(LANE_NUMBERS)
    cdef Py_ssize_t i, start = 0, stop = padded(n)
    for i from 0 <= i < n by LANES:
        x = splat(x0) + splat(frame.matrix[0][0]) * places
        y = splat(y0) + splat(frame.matrix[1][0]) * places
        places += splat(LANES)
        store(points.xs + i, x)
        store(points.ys + i, y)
        store(<float*>points.offsets + i, from_bits(
            to_integers(y) * splat_bits(<uint32_t>frame.row_stride)
            + to_integers(x) * splat_bits(<uint32_t>frame.pixel_stride)
        ))
    # A line crosses the image's interior once at most.
    while start < stop and not is_interior(&frame, &points, start):
        sample_edge(shared, &points, start, greys)
        start += LANES
    while start < stop and not is_interior(&frame, &points, stop - LANES):
        stop -= LANES
        sample_edge(shared, &points, stop, greys)
    read_corners(&frame, &points, start, stop)
    for i from start <= i < stop by LANES:
        store(greys + i, interpolate(&frame, &points, i))


cdef void sample_rows(
    const Frame* frame, Py_ssize_t height, Py_ssize_t width, int samples, unsigned char* out,
) noexcept nogil:
    cdef float sums[RUN]
    cdef float greys[RUN]
    cdef float scale = 1.0 / (WHITE * samples * samples)
    cdef double step = 1.0 / samples, first = step / 2 - 0.5
    cdef Py_ssize_t y, x, i, n
    cdef int down, across
    for y in range(height):
        for x from 0 <= x < width by RUN:
            n = min(<Py_ssize_t>RUN, width - x)
            for down in range(samples):
                for across in range(samples):
                    sample_run(
                        frame, x + first + across * step, y + first + down * step, n,
                        &greys[0] if down or across else &sums[0],
                    )
                    for i in range(n if down or across else 0):
                        sums[i] += greys[i]
            for i in range(n):
                out[y * width + x + i] = <unsigned char><int>(sums[i] * scale + <float>0.5)


cdef Frame view_frame(const unsigned char[:, :, :] image, const double[:, :] matrix, bint bgr):
    """The image with its columns and channels in the order that they have in memory."""
    cdef Frame frame
    cdef Py_ssize_t i, n_bytes
    frame.pixels, frame.height, frame.width = &image[0, 0, 0], image.shape[0], image.shape[1]
    frame.row_stride, frame.pixel_stride = image.strides[0], image.strides[1]
    frame.channel_stride = image.strides[2] if image.shape[2] > 1 else 0
    for i in range(3):
        frame.matrix[0][i], frame.matrix[1][i] = matrix[0, i], matrix[1, i]
    if frame.pixel_stride < 0:
        frame.pixels += (frame.width - 1) * frame.pixel_stride
        frame.pixel_stride = -frame.pixel_stride
        for i in range(3):
            frame.matrix[0][i] = (frame.width - 1 if i == 2 else 0) - frame.matrix[0][i]
    if frame.channel_stride < 0:
        frame.pixels += 2 * frame.channel_stride
        frame.channel_stride, bgr = -frame.channel_stride, not bgr
    for i in range(3):
        frame.weights[i] = WEIGHTS[2 - i if bgr else i]
    frame.last_wide_x = -1
    n_bytes = frame.height * abs(frame.row_stride) + frame.width * frame.pixel_stride
    if frame.channel_stride <= 1 and frame.pixel_stride and n_bytes < <Py_ssize_t>1 << 31:
        frame.last_wide_x = frame.width - 3 - (2 - 2 * frame.channel_stride) // frame.pixel_stride
    return frame


def sample_window(
    image, const double[:, :] matrix, Py_ssize_t height, Py_ssize_t width, bint bgr=False,
    int samples=1,
):
    cdef const unsigned char[:, :, :] pixels = image if image.ndim == 3 else image[:, :, None]
    cdef Py_ssize_t y
    require(image.ndim == 2 or pixels.shape[2] >= 3, "the image's channels")
    require(0 < pixels.shape[0] < 1 << 24 and 0 < pixels.shape[1] < 1 << 24, "the image's size")
    require(matrix.shape[0] == 2 and matrix.shape[1] == 3, "the map")
    for y in range(6):
        require(abs(matrix[y // 3, y % 3]) < 1e15, "a map that is not finite")
    require(0 < samples <= 16, "the number of samples")
    cdef Frame frame = view_frame(pixels, matrix, bgr)
    result = np.empty((height, width), np.uint8)
    cdef unsigned char[:, ::1] out = result
    with nogil:
        sample_rows(&frame, height, width, samples, &out[0, 0])
    return result
