# The names of `../reals.pxd`, for float64.

from libc.stdint cimport uint64_t

from fastface._core.tasks cimport groups_of  # no-cython-lint


cdef extern from "simd_double.h":
    const double LARGEST "DBL_MAX"
    const double SMALLEST "DBL_MIN"

ctypedef double real
ctypedef uint64_t bits

cdef enum:
    IS_DOUBLE = 1

include "fastface/_core/lanes.pxi"


cdef inline vf vexp2(vf x) noexcept nogil:
    """2 ** x for x <= 0, to 4e-14. It stops at 2 ** -900, well clear of the subnormal numbers."""
    x = vmax(x, splat(-900))
    cdef vf shifted = x + splat(6755399441055744.0)  # 1.5 * 2 ** 52: round(x) is in the low bits
    cdef vf f = x - (shifted - splat(6755399441055744.0))
    # The even and the odd powers are summed apart, which halves the chain of dependent steps.
    cdef vf f2 = f * f
    cdef vf odd = splat(1.0201379249191951e-07) * f2 + splat(1.5252695098318032e-05)
    cdef vf even = splat(1.3255218469118063e-06) * f2 + splat(0.00015403455878997132)
    odd = odd * f2 + splat(0.0013333558166946139)
    even = even * f2 + splat(0.009618129159372189)
    odd = odd * f2 + splat(0.05550410866481588)
    even = even * f2 + splat(0.24022650695813066)
    odd = odd * f2 + splat(0.693147180559945)
    even = even * f2 + splat(1)
    return from_bits(to_bits(odd * f + even) + (to_bits(shifted) << 52))


cdef inline vf vlog2(vf x) noexcept nogil:
    """log2 of positive normal x, to 1e-15: its exponent, plus the atanh series of its mantissa."""
    cdef uint64_t root_half = 0x3fe6a09e667f3bcdULL
    cdef vu shifted = to_bits(x) + splat_bits(0x3ff0000000000000ULL - root_half)
    cdef vf mantissa = from_bits((shifted & splat_bits(0xfffffffffffffULL)) + splat_bits(root_half))
    cdef vf biased = from_bits((shifted >> 52) | splat_bits(0x4330000000000000ULL))
    cdef vf s = (mantissa - splat(1)) / (mantissa + splat(1))
    cdef vf s2 = s * s
    cdef vf p = splat(0.24320128754698433) * s2 + splat(0.26142239092850666)
    p = p * s2 + splat(0.32061698512209935)
    p = p * s2 + splat(0.4121983957082767)
    p = p * s2 + splat(0.5770780172522466)
    p = p * s2 + splat(0.9617966939245836)
    p = p * s2 + splat(2.8853900817779268)
    return p * s + (biased - splat(4503599627370496.0 + 1023))
