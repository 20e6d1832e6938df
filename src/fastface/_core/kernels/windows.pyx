# A small grey view of a camera frame, with a pixel of the window in each lane.
#
# Only the pixels under a sample are read, so the cost follows the window's size alone.

from libc.math cimport floorf
from libc.stdint cimport uint32_t, uint64_t

from fastface._core.simd cimport (
    LANES, MOST_LANES, from_integers, gather_words, lanes_at_least, load, multiply_pairs,
    splat, splat_bits, store, to_integers, vf, vmin, vu,
)
from fastface._core.tasks cimport require

import numpy as np

from fastface._core.reference.windows import GREY_WEIGHTS

cdef enum:
    RUN = 128  # pixels of a row that are summed together
    WHITE = 16384  # the sum of the grey weights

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
    float last_wide_x  # up to here, eight bytes of a row hold a pixel and the next; -1 if never


cdef inline float grey_at(const Frame* frame, Py_ssize_t x, Py_ssize_t y) noexcept nogil:
    if not (0 <= x < frame.width and 0 <= y < frame.height):
        return 0
    cdef const unsigned char* pixel = frame.pixels + y * frame.row_stride + x * frame.pixel_stride
    return (
        pixel[0] * frame.weights[0] + pixel[frame.channel_stride] * frame.weights[1]
        + pixel[2 * frame.channel_stride] * frame.weights[2]
    )


cdef void sample_singly(const Frame* frame, float* xs, const float* ys) noexcept nogil:
    """Replace each x with its sample: for the image's edges, and for unusual strides."""
    cdef float across, down, upper, lower
    cdef Py_ssize_t i, x, y
    for i in range(LANES):
        if not (-1 < xs[i] < frame.width and -1 < ys[i] < frame.height):
            xs[i] = 0
            continue
        x, y = <Py_ssize_t>floorf(xs[i]), <Py_ssize_t>floorf(ys[i])
        across, down = xs[i] - x, ys[i] - y
        upper = grey_at(frame, x, y) * (1 - across) + grey_at(frame, x + 1, y) * across
        lower = grey_at(frame, x, y + 1) * (1 - across) + grey_at(frame, x + 1, y + 1) * across
        xs[i] = upper + (lower - upper) * down


cdef inline vf grey_of(bint colour, const Frame* frame, vu words) noexcept nogil:
    """The brightness of the pixel in the low bytes of each lane."""
    if not colour:
        return from_integers((words & splat_bits(0xff)) << 14)
    return from_integers(
        multiply_pairs(
            words & splat_bits(0xff00ff), splat_bits(frame.weights[0] | frame.weights[2] << 16)
        )
        + multiply_pairs((words >> 8) & splat_bits(0xff), splat_bits(frame.weights[1]))
    )


cdef inline vf sample_vector(bint colour, const Frame* frame, vf x, vf y) noexcept nogil:
    cdef float xs[MOST_LANES]
    cdef float ys[MOST_LANES]
    cdef vu words[2]
    cdef vf rows[2]
    cdef vf left
    cdef vf margin = vmin(
        vmin(x, splat(frame.last_wide_x) - x), vmin(y, splat(frame.height - 2) - y)
    )
    if lanes_at_least(margin, splat(0)) != (<uint64_t>1 << LANES) - 1:
        store(xs, x)
        store(ys, y)
        sample_singly(frame, xs, ys)
        return load(xs)
    cdef vu column = to_integers(x), row = to_integers(y)
    cdef vu offsets = (
        row * splat_bits(<uint32_t>frame.row_stride)
        + column * splat_bits(<uint32_t>frame.pixel_stride)
    )
    cdef int i
    for i in range(2):
        gather_words(frame.pixels + i * frame.row_stride, offsets, frame.pixel_stride, words)
        left = grey_of(colour, frame, words[0])
        rows[i] = left + (grey_of(colour, frame, words[1]) - left) * (x - from_integers(column))
    return rows[0] + (rows[1] - rows[0]) * (y - from_integers(row))


cdef inline void sample_run(
    bint colour, const Frame* shared, double x, double y, Py_ssize_t n, float* sums,
) noexcept nogil:
    """Add a sample to each of n sums, from the window's (x, y) rightwards."""
    cdef Frame frame = shared[0]  # a copy that no store can alias
    cdef vf starts[2]
    cdef vf steps[2]
    cdef vf places = load(LANE_NUMBERS)
    cdef Py_ssize_t i
    for i in range(2):
        starts[i] = splat(frame.matrix[i][0] * x + frame.matrix[i][1] * y + frame.matrix[i][2])
        steps[i] = splat(frame.matrix[i][0])
    for i from 0 <= i < n by LANES:
        store(sums + i, load(sums + i) + sample_vector(
            colour, &frame, starts[0] + steps[0] * places, starts[1] + steps[1] * places
        ))
        places += splat(LANES)


cdef void sample_row(
    const Frame* frame, Py_ssize_t y, Py_ssize_t width, int samples, unsigned char* out,
) noexcept nogil:
    cdef float sums[RUN]
    cdef float scale = 1.0 / (WHITE * samples * samples)
    cdef double across, down
    cdef Py_ssize_t x, i, n
    for x from 0 <= x < width by RUN:
        n = min(<Py_ssize_t>RUN, width - x)
        for i in range(RUN):
            sums[i] = 0
        for i in range(samples * samples):
            across, down = (i % samples + 0.5) / samples - 0.5, (i // samples + 0.5) / samples - 0.5
            if frame.channel_stride:
                sample_run(True, frame, x + across, y + down, n, sums)
            else:
                sample_run(False, frame, x + across, y + down, n, sums)
        for i in range(n):
            out[x + i] = <unsigned char><int>(sums[i] * scale + <float>0.5)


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
        frame.weights[i] = GREY_WEIGHTS[2 - i if bgr else i]
    frame.last_wide_x = -1
    n_bytes = frame.height * abs(frame.row_stride) + frame.width * frame.pixel_stride
    if frame.channel_stride <= 1 and 0 < frame.pixel_stride <= 4 and n_bytes < <Py_ssize_t>1 << 31:
        frame.last_wide_x = frame.width - 2 - (6 - 2 * frame.channel_stride) // frame.pixel_stride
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
        for y in range(height):
            sample_row(&frame, y, width, samples, &out[y, 0])
    return result
