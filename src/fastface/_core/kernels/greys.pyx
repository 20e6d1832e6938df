# Colour to grey, in the arithmetic of `reference/greys.py`.

from libc.stdint cimport uint32_t

from fastface._core.tasks cimport require

import numpy as np

from fastface._core.reference.greys import WEIGHTS


cdef inline void weigh_row(
    const unsigned char* pixels, Py_ssize_t n, Py_ssize_t pixel_stride, Py_ssize_t channel_stride,
    unsigned short first, unsigned short second, unsigned short third, unsigned char* out,
) noexcept nogil:
    cdef const unsigned char* pixel
    cdef Py_ssize_t x
    for x in range(n):
        pixel = pixels + x * pixel_stride
        out[x] = <unsigned char>((
            <uint32_t>first * pixel[0] + <uint32_t>second * pixel[channel_stride]
            + <uint32_t>third * pixel[2 * channel_stride] + (1 << 14)
        ) >> 15)


def to_grey(const unsigned char[:, :, :] image, bint bgr):
    require(image.shape[2] >= 3, "the image's channels")
    result = np.empty((image.shape[0], image.shape[1]), np.uint8)
    cdef unsigned char[:, ::1] out = result
    cdef Py_ssize_t y, n = image.shape[1], step = image.strides[1], across = image.strides[2]
    cdef unsigned short first, second, third
    first, second, third = WEIGHTS[::-1] if bgr else WEIGHTS
    with nogil:
        for y in range(image.shape[0]):
            if step == 3 and across == 1:  # with constants, the compiler uses vectors
                weigh_row(&image[y, 0, 0], n, 3, 1, first, second, third, &out[y, 0])
            elif step == 4 and across == 1:
                weigh_row(&image[y, 0, 0], n, 4, 1, first, second, third, &out[y, 0])
            else:
                weigh_row(&image[y, 0, 0], n, step, across, first, second, third, &out[y, 0])
    return result
