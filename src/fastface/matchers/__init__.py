"""The matcher interface, model files, and a folder for each paper or model."""
