/* What the processor and the OpenMP runtime offer. Built without the wider instructions. */
#pragma once

/* The compiler's check also reads XCR0, so it is false if the system does not save the registers. */
#if defined(__x86_64__)
#define CPU_HAS(feature) (__builtin_cpu_supports(feature) != 0)
#else
#define CPU_HAS(feature) 0
#endif
#define HAS_AVX2 (CPU_HAS("avx2") && CPU_HAS("fma") && CPU_HAS("bmi"))
#define HAS_AVX512 \
    (HAS_AVX2 && CPU_HAS("avx512f") && CPU_HAS("avx512dq") && CPU_HAS("avx512bw") && CPU_HAS("avx512vl"))

#if defined(_OPENMP)
#include <omp.h>
#define HAS_OPENMP 1
#else
#define HAS_OPENMP 0
#define omp_get_max_threads() 1
#endif

/* LLVM's runtime handles fork by itself. */
#if defined(_OPENMP) && !defined(KMP_VERSION_MAJOR)
#define stop_openmp_threads() omp_pause_resource_all(omp_pause_soft)
#else
#define stop_openmp_threads() ((void)0)
#endif
