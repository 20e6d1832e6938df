"""The matcher interface, model files, and a folder for each paper or model."""

from fastface.matchers.free_parts_paper.free_parts import FreeParts
from fastface.matchers.free_parts_paper.light_fields import LightFields
from fastface.matchers.free_parts_paper.monolithic import Eigenfaces, Fisherfaces
from fastface.matchers.fusion_paper.euclidean import ICAFaces, LFAFaces, PCAFaces
from fastface.matchers.fusion_paper.fusion import Fusion
from fastface.matchers.hybrid import Hybrid, pretrained
from fastface.matchers.interface.base import Matcher, Template, load_matcher
from fastface.matchers.interface.embedding import Embedding
from fastface.matchers.network import Network
from fastface.matchers.supervector import Supervector

__all__ = [
    "Eigenfaces",
    "Embedding",
    "Fisherfaces",
    "FreeParts",
    "Fusion",
    "Hybrid",
    "ICAFaces",
    "LFAFaces",
    "LightFields",
    "Matcher",
    "Network",
    "PCAFaces",
    "Supervector",
    "Template",
    "load_matcher",
    "pretrained",
]
