/* What Cython cannot say: a vector of floats as wide as the instruction set allows, and the
 * operations on it that have no operator. Every algorithm is in Cython. */
#pragma once
#include <stdint.h>
#include <string.h>

#if defined(__SSE2__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#else
#error "fastface needs GCC or Clang on x86-64 or AArch64"
#endif

#if defined(__AVX512F__)
#define LANES 16
#define REGISTERS 32
#define X86(name) _mm512_##name
#define ZIP(h) h, h + 16, h + 1, h + 17, h + 2, h + 18, h + 3, h + 19, \
               h + 4, h + 20, h + 5, h + 21, h + 6, h + 22, h + 7, h + 23
#elif defined(__AVX2__)
#define LANES 8
#define REGISTERS 16
#define X86(name) _mm256_##name
#define ZIP(h) h, h + 8, h + 1, h + 9, h + 2, h + 10, h + 3, h + 11
#else
#define LANES 4
#define ZIP(h) h, h + 4, h + 1, h + 5
#if defined(__SSE2__)
#define REGISTERS 16
#define X86(name) _mm_##name
#else
#define REGISTERS 32
#endif
#endif

typedef float vf __attribute__((vector_size(4 * LANES)));
typedef uint32_t vu __attribute__((vector_size(4 * LANES)));
typedef int32_t vi __attribute__((vector_size(4 * LANES)));
#define OP static inline __attribute__((always_inline))

#if defined(__clang__)
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (vu){__VA_ARGS__})
#endif

OP vf splat(float x) { return x - (vf){0}; }
OP vu splat_bits(uint32_t x) { return x + (vu){0}; }
OP vu to_bits(vf v) { return (vu)v; }
OP vf from_bits(vu v) { return (vf)v; }
OP vf load(const float *p) { vf v; memcpy(&v, p, sizeof v); return v; }
OP void store(float *p, vf v) { memcpy(p, &v, sizeof v); }
OP vf zip_low(vf a, vf b) { return SHUFFLE(a, b, ZIP(0)); }
OP vf zip_high(vf a, vf b) { return SHUFFLE(a, b, ZIP(LANES / 2)); }
/* `value` in the lanes where a > b, and zero in the others. */
OP vf where_above(vf a, vf b, vf value) { return (vf)((vu)(a > b) & (vu)value); }

#if defined(X86)
OP vf vmax(vf a, vf b) { return X86(max_ps)(a, b); }
OP vf vmin(vf a, vf b) { return X86(min_ps)(a, b); }
OP vf vsqrt(vf a) { return X86(sqrt_ps)(a); }
#else
OP vf vmax(vf a, vf b) { return vmaxq_f32(a, b); }
OP vf vmin(vf a, vf b) { return vminq_f32(a, b); }
OP vf vsqrt(vf a) { return vsqrtq_f32(a); }
#endif

/* The larger of two numbers, or either if both are negative. Comparing their bits as integers
 * leaves the floating-point units free. */
#if defined(__AVX512F__)
OP vf max_unless_negative(vf a, vf b) { return (vf)_mm512_max_epi32((__m512i)a, (__m512i)b); }
#elif defined(__AVX2__)
OP vf max_unless_negative(vf a, vf b) { return (vf)_mm256_max_epi32((__m256i)a, (__m256i)b); }
#else
OP vf max_unless_negative(vf a, vf b) { return vmax(a, b); }
#endif

OP vf from_integers(vu v) { return __builtin_convertvector((vi)v, vf); }
OP vu to_integers(vf v) { return (vu)__builtin_convertvector(v, vi); }

/* load_bytes: 2 * LANES signed bytes, widened to 16 bits.
 * multiply_pairs: products of signed 16-bit values, with neighbours added into 32 bits. */
#if defined(__AVX512F__)
OP vu load_bytes(const void *p) { return (vu)_mm512_cvtepi8_epi16(_mm256_loadu_si256(p)); }
OP vu multiply_pairs(vu a, vu b) { return (vu)_mm512_madd_epi16((__m512i)a, (__m512i)b); }
#elif defined(__AVX2__)
OP vu load_bytes(const void *p) { return (vu)_mm256_cvtepi8_epi16(_mm_loadu_si128(p)); }
OP vu multiply_pairs(vu a, vu b) { return (vu)_mm256_madd_epi16((__m256i)a, (__m256i)b); }
#elif defined(__SSE2__)
OP vu load_bytes(const void *p) {
    __m128i bytes = _mm_loadl_epi64(p);
    return (vu)_mm_srai_epi16(_mm_unpacklo_epi8(bytes, bytes), 8);
}
OP vu multiply_pairs(vu a, vu b) { return (vu)_mm_madd_epi16((__m128i)a, (__m128i)b); }
#else
OP vu load_bytes(const void *p) { return (vu)vmovl_s8(vld1_s8(p)); }
OP vu multiply_pairs(vu a, vu b) {
    int16x8_t x = (int16x8_t)a, y = (int16x8_t)b;
    return (vu)vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)), vmull_high_s16(x, y));
}
#endif

/* sums + multiply_pairs(pairs, the two values at p in every lane). NEON multiplies by a lane and
 * adds in one step, and the compiler splits `pairs` once for all the calls that share it. */
#if defined(X86)
OP vu add_pair_products(vu sums, vu pairs, const short *p) {
    uint32_t both;
    memcpy(&both, p, sizeof both);
    return sums + multiply_pairs(pairs, splat_bits(both));
}
#else
OP vu add_pair_products(vu sums, vu pairs, const short *p) {
    int32x4_t even = vmlal_n_s16((int32x4_t)sums, vmovn_s32((int32x4_t)pairs), p[0]);
    return (vu)vmlal_n_s16(even, vshrn_n_s32((int32x4_t)pairs, 16), p[1]);
}
#endif

/* lanes_at_least: bit i is set where a[i] >= b[i].
 * load_first, store_first: touch the first n <= LANES floats only; the rest load as zero.
 * fraction, scale_by_whole: x - round(x), and v * 2 ** (x - fraction). */
#if defined(__AVX512F__)
OP uint64_t lanes_at_least(vf a, vf b) { return _mm512_cmp_ps_mask(a, b, _CMP_GE_OQ); }
OP vf load_first(const float *p, int n) { return _mm512_maskz_loadu_ps((1u << n) - 1, p); }
OP void store_first(float *p, vf v, int n) { _mm512_mask_storeu_ps(p, (1u << n) - 1, v); }
OP vf fraction(vf x) { return _mm512_reduce_ps(x, _MM_FROUND_NO_EXC); }
OP vf scale_by_whole(vf v, vf x, vf f) { return _mm512_scalef_ps(v, x - f); }
#else
#if defined(X86)
OP uint64_t lanes_at_least(vf a, vf b) { return X86(movemask_ps)((vf)(a >= b)); }
#else
OP uint64_t lanes_at_least(vf a, vf b) { return vaddvq_u32((vu)(a >= b) & (vu){1, 2, 4, 8}); }
#endif
OP vf load_first(const float *p, int n) {
    if (n == LANES) return load(p);
#if defined(__AVX2__)
    return _mm256_maskload_ps(p, (__m256i)((vu){0, 1, 2, 3, 4, 5, 6, 7} < splat_bits(n)));
#else
    return (vf){p[0], n > 1 ? p[1] : 0, n > 2 ? p[2] : 0, 0};
#endif
}
OP void store_first(float *p, vf v, int n) {
    if (n == LANES) { store(p, v); return; }
    for (int i = 0; i < LANES - 1; i++) if (i < n) p[i] = v[i];
}
#define ROUNDER 12582912.0f /* adding 1.5 * 2 ** 23 leaves round(x) in the low bits */
OP vf fraction(vf x) { return x - ((x + ROUNDER) - ROUNDER); }
OP vf scale_by_whole(vf v, vf x, vf f) { return (vf)((vu)v + ((vu)(x + ROUNDER) << 23)); }
#endif
