"""The default matcher: a free-parts GMM fused with small convolutional networks."""

from fastface.matchers.hybrid.matcher import Hybrid, pretrained

__all__ = ["Hybrid", "pretrained"]
