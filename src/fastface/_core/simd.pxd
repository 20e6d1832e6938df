# The vector type, and arithmetic on it that every kernel shares.
#
# Strided loops are written `for i from a <= i < b by step`, because Cython compiles `range` to a C
# loop only when its step is a literal.

from libc.stdint cimport uint32_t, uint64_t

from fastface._core.tasks cimport groups_of


cdef extern from "simd.h" nogil:
    # Cython treats these as scalars, and the C compiler applies each operator to every lane.
    ctypedef float vf
    ctypedef uint32_t vu
    enum:
        LANES
        REGISTERS
    vf splat(float x)
    vu splat_bits(uint32_t x)
    vu to_bits(vf v)
    vf from_bits(vu v)
    vf load(const float* p)
    vf load_first(const float* p, int n)
    void store(float* p, vf v)
    void store_first(float* p, vf v, int n)
    vf zip_low(vf a, vf b)
    vf zip_high(vf a, vf b)
    vf where_above(vf a, vf b, vf value)
    vf vmax(vf a, vf b)
    vf vmin(vf a, vf b)
    vf max_unless_negative(vf a, vf b)
    vf vsqrt(vf a)
    vu load_bytes(const void* p)
    vu multiply_pairs(vu a, vu b)
    vf from_integers(vu v)
    uint64_t lanes_at_least(vf a, vf b)
    vf fraction(vf x)
    vf scale_by_whole(vf v, vf x, vf f)
    int lowest_bit "__builtin_ctzll"(uint64_t bits)
    int count_bits "__builtin_popcountll"(uint64_t bits)
    void prefetch "__builtin_prefetch"(const void* address)


cdef enum:
    MOST_LANES = 16  # sizes local arrays; the compiler drops what a narrower vector leaves unused
    SMALLEST_POWER = -100  # exp2 stops here, well clear of the slow subnormal numbers


cdef inline Py_ssize_t padded(Py_ssize_t n) noexcept nogil:
    """n, rounded up to whole vectors."""
    return groups_of(n, LANES) * LANES


cdef inline int lanes_left(Py_ssize_t n) noexcept nogil:
    return <int>n if n < LANES else <int>LANES


cdef inline vf vexp2(vf x) noexcept nogil:
    """2 ** x for x <= 0, to 2e-7: a minimax polynomial of the distance to the nearest integer."""
    x = vmax(x, splat(SMALLEST_POWER))
    cdef vf f = fraction(x)
    cdef vf p = splat(1.32647273e-3) * f + splat(9.67151299e-3)
    p = p * f + splat(5.55073358e-2)
    p = p * f + splat(2.40222424e-1)
    p = p * f + splat(6.93147004e-1)
    return scale_by_whole(p * f + splat(1), x, f)


cdef inline vf vlog2(vf x) noexcept nogil:
    """log2 of positive normal x: its exponent, plus the atanh series of its mantissa."""
    # Measured from sqrt(1/2), the mantissa lies in [0.71, 1.41), where four terms are enough.
    cdef vu shifted = to_bits(x) + splat_bits(0x3f800000 - 0x3f3504f3)
    cdef vf mantissa = from_bits((shifted & splat_bits(0x007fffff)) + splat_bits(0x3f3504f3))
    cdef vf exponent = from_bits((shifted >> 23) | splat_bits(0x4b000000)) - splat(8388608 + 127)
    cdef vf s = (mantissa - splat(1)) / (mantissa + splat(1))
    cdef vf s2 = s * s
    cdef vf p = splat(0.43425594) * s2 + splat(0.57658454)
    p = p * s2 + splat(0.96180076)
    p = p * s2 + splat(2.88539007)
    return p * s + exponent


cdef inline vf fold(vf a, vf b) noexcept nogil:
    """The sums of a's two halves and of b's two halves, interleaved."""
    return zip_low(a, b) + zip_high(a, b)


cdef inline vf lane_sums(vf* vectors) noexcept nogil:
    """The sum of each of LANES vectors, in the lanes of one. It overwrites them."""
    cdef int level, i
    for level in range(1, 5):
        for i in range(LANES >> level):
            vectors[i] = fold(vectors[i], vectors[i + (LANES >> level)])
    return vectors[0]


cdef inline double lane_sum(vf v) noexcept nogil:
    cdef float lanes[MOST_LANES]
    if LANES == 16:
        v = fold(v, v)
    if LANES >= 8:
        v = fold(v, v)
    v = fold(v, v)
    store(lanes, fold(v, v))
    return lanes[0]


cdef inline uint32_t largest_bits(const float* values, Py_ssize_t n) noexcept nogil:
    """The bits of the largest magnitude. Compared as bits, NaN is larger than any number."""
    cdef const uint32_t* bits = <const uint32_t*>values
    cdef uint32_t largest = 0
    cdef Py_ssize_t i
    for i in range(n):
        largest = max(largest, bits[i] & <uint32_t>0x7fffffff)
    return largest


cdef inline void interleave(const vf* before, vf* after) noexcept nogil:
    cdef int i
    for i in range(LANES // 2):
        after[2 * i] = zip_low(before[i], before[i + LANES // 2])
        after[2 * i + 1] = zip_high(before[i], before[i + LANES // 2])


cdef inline void transpose_up_to(
    int limit, const float* source, Py_ssize_t source_stride,
    float* target, Py_ssize_t target_stride, int n_rows, int n_columns,
) noexcept nogil:
    cdef vf a[MOST_LANES]
    cdef vf b[MOST_LANES]
    cdef int i
    for i in range(LANES):
        a[i] = load(source + i * source_stride)
    # log2(LANES) perfect shuffles transpose a square.
    interleave(a, b)
    interleave(b, a)
    if LANES >= 8:
        interleave(a, b)
    if LANES == 16:
        interleave(b, a)
    for i in range(limit):
        if i < n_rows:
            store_first(target + i * target_stride, b[i] if LANES == 8 else a[i], n_columns)


cdef inline void transpose(
    const float* source, Py_ssize_t source_stride,
    float* target, Py_ssize_t target_stride, int n_rows, int n_columns,
) noexcept nogil:
    """Read a LANES x LANES square, and write the (n_rows, n_columns) corner of its transpose."""
    if n_rows == LANES:
        transpose_up_to(LANES, source, source_stride, target, target_stride, LANES, n_columns)
    elif n_rows <= 4:  # the compiler drops the shuffles that feed only the other rows
        transpose_up_to(4, source, source_stride, target, target_stride, n_rows, n_columns)
    else:
        transpose_up_to(LANES, source, source_stride, target, target_stride, n_rows, n_columns)


cdef inline void write_rows(
    const float* columns, Py_ssize_t stride, Py_ssize_t n_rows, Py_ssize_t n_columns, float* rows,
) noexcept nogil:
    """Turn padded scratch columns, `stride` apart, into a dense (n_rows, n_columns) array."""
    cdef Py_ssize_t r, c
    for r from 0 <= r < n_rows by LANES:
        for c from 0 <= c < n_columns by LANES:
            transpose(
                columns + c * stride + r, stride, rows + r * n_columns + c, n_columns,
                lanes_left(n_rows - r), lanes_left(n_columns - c),
            )
