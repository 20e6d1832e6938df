"""The modules of `kernels/`, built for SSE2 or NEON."""
