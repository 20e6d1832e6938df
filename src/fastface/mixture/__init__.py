"""Diagonal Gaussian mixtures: the model, its statistics, EM and synthesis. Nothing of faces."""

from fastface.mixture.model import Mixture
from fastface.mixture.statistics import Statistics
from fastface.mixture.synthesis import PoseShift

__all__ = ["Mixture", "PoseShift", "Statistics"]
