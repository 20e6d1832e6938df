"""Gaussian mixtures: the models, their statistics, EM and synthesis. Nothing of faces."""

from fastface.mixture.clients import likelihood_ratios
from fastface.mixture.correlated import FullMixture, TiedMixture
from fastface.mixture.model import Mixture, SphericalMixture
from fastface.mixture.statistics import Statistics
from fastface.mixture.synthesis import PoseShift

__all__ = [
    "FullMixture",
    "Mixture",
    "PoseShift",
    "SphericalMixture",
    "Statistics",
    "TiedMixture",
    "likelihood_ratios",
]
