"""The modules of `kernels/`, built for AVX2 and FMA."""
