"""The NumPy twin of every kernel, in float64. It defines the interface that the builds share."""
