"""Gaussian mixtures: the models, their statistics, EM and synthesis. Nothing of faces."""
