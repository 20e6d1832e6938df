# Zero mean and unit variance for a crop.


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


def standardize(float[:, ::1] image):
    cdef Py_ssize_t i, n = image.shape[0] * image.shape[1]
    cdef float* values = &image[0, 0]
    cdef float mean, deviation, scale
    require(n > 0, "an empty image")
    with nogil:
        mean = <float>(values[0] + sum_powers(values, n, values[0], False) / n)
        deviation = <float>sqrt(sum_powers(values, n, mean, True) / n)
        scale = 1 / deviation if deviation > 0 else 0
        for i in range(n):
            values[i] = (values[i] - mean) * scale
    return deviation
