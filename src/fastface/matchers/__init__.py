"""The matcher interface, model files, and one module for each method."""

from fastface.matchers.base import Matcher, Template
from fastface.matchers.embedding import Embedding
from fastface.matchers.free_parts import FreeParts
from fastface.matchers.model_files import load_matcher

__all__ = ["Embedding", "FreeParts", "Matcher", "Template", "load_matcher"]
