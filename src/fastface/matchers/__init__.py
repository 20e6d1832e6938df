"""The matcher interface, model files, and one module for each method."""

from fastface.matchers.base import Matcher, Template
from fastface.matchers.embedding import Embedding
from fastface.matchers.euclidean import ICAFaces, LFAFaces, PCAFaces
from fastface.matchers.free_parts import FreeParts
from fastface.matchers.fusion import Fusion
from fastface.matchers.light_fields import LightFields
from fastface.matchers.model_files import load_matcher
from fastface.matchers.monolithic import Eigenfaces, Fisherfaces
from fastface.matchers.supervector import Supervector

__all__ = [
    "Eigenfaces",
    "Embedding",
    "Fisherfaces",
    "FreeParts",
    "Fusion",
    "ICAFaces",
    "LFAFaces",
    "LightFields",
    "Matcher",
    "PCAFaces",
    "Supervector",
    "Template",
    "load_matcher",
]
