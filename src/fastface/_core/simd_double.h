/* The operations of simd.h that the mixture kernels use, on a vector of doubles. */
#pragma once
#include <float.h>
#include <stdint.h>
#include <string.h>

#if defined(__SSE2__)
#include <immintrin.h>
#else
#include <arm_neon.h>
#endif

#if defined(__AVX512F__)
#define LANES 8
#define REGISTERS 32
#define X86(name) _mm512_##name
#define ZIP(h) h, h + 8, h + 1, h + 9, h + 2, h + 10, h + 3, h + 11
#elif defined(__AVX2__)
#define LANES 4
#define REGISTERS 16
#define X86(name) _mm256_##name
#define ZIP(h) h, h + 4, h + 1, h + 5
#else
#define LANES 2
#define ZIP(h) h, h + 2
#if defined(__SSE2__)
#define REGISTERS 16
#define X86(name) _mm_##name
#else
#define REGISTERS 32
#endif
#endif

typedef double vf __attribute__((vector_size(8 * LANES)));
typedef uint64_t vu __attribute__((vector_size(8 * LANES)));
#define OP static inline __attribute__((always_inline))

#if defined(__clang__)
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (vu){__VA_ARGS__})
#endif

OP vf splat(double x) { return x - (vf){0}; }
OP vu splat_bits(uint64_t x) { return x + (vu){0}; }
OP vu to_bits(vf v) { return (vu)v; }
OP vf from_bits(vu v) { return (vf)v; }
OP vf load(const double *p) { vf v; memcpy(&v, p, sizeof v); return v; }
OP void store(double *p, vf v) { memcpy(p, &v, sizeof v); }
OP vf zip_low(vf a, vf b) { return SHUFFLE(a, b, ZIP(0)); }
OP vf zip_high(vf a, vf b) { return SHUFFLE(a, b, ZIP(LANES / 2)); }
OP vf where_above(vf a, vf b, vf value) { return (vf)((vu)(a > b) & (vu)value); }

#if defined(X86)
OP vf vmax(vf a, vf b) { return X86(max_pd)(a, b); }
OP vf vmin(vf a, vf b) { return X86(min_pd)(a, b); }
OP vf vsqrt(vf a) { return X86(sqrt_pd)(a); }
#else
OP vf vmax(vf a, vf b) { return vmaxq_f64(a, b); }
OP vf vmin(vf a, vf b) { return vminq_f64(a, b); }
OP vf vsqrt(vf a) { return vsqrtq_f64(a); }
#endif

#if defined(__AVX512F__)
OP uint64_t lanes_at_least(vf a, vf b) { return _mm512_cmp_pd_mask(a, b, _CMP_GE_OQ); }
OP vf load_first(const double *p, int n) { return _mm512_maskz_loadu_pd((1u << n) - 1, p); }
OP void store_first(double *p, vf v, int n) { _mm512_mask_storeu_pd(p, (1u << n) - 1, v); }
#else
#if defined(X86)
OP uint64_t lanes_at_least(vf a, vf b) { return X86(movemask_pd)((vf)(a >= b)); }
#else
OP uint64_t lanes_at_least(vf a, vf b) { return (a[0] >= b[0]) | (a[1] >= b[1]) << 1; }
#endif
OP vf load_first(const double *p, int n) {
    if (n == LANES) return load(p);
#if defined(__AVX2__)
    return _mm256_maskload_pd(p, (__m256i)((vu){0, 1, 2, 3} < splat_bits(n)));
#else
    return (vf){p[0], 0};
#endif
}
OP void store_first(double *p, vf v, int n) {
    if (n == LANES) { store(p, v); return; }
    for (int i = 0; i < LANES - 1; i++) if (i < n) p[i] = v[i];
}
#endif
