"""The modules of `kernels/`, built for AVX-512."""
