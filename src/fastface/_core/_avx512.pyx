"""The kernels, built for AVX-512."""

include "kernels/all.pxi"
