"""Sets of faces: manifests, folders, public databases, rendered heads, and splits."""

from fastface.datasets.loading import load_faces

__all__ = ["load_faces"]
