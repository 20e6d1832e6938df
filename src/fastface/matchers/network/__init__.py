"""A user's face network in an ONNX file, as a matcher."""
