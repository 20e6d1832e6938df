"""A user's face network in an ONNX file, as a matcher."""

from fastface.matchers.network.matcher import Network

__all__ = ["Network"]
