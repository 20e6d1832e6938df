"""The mixture kernels of this build, in float64."""
