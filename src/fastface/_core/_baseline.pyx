"""The kernels, built for SSE2 or NEON."""

include "kernels/all.pxi"
