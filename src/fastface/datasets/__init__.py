"""Sets of faces: manifests, folders, the papers' databases, rendered heads, and splits."""

from fastface.datasets.face_set import FaceSet
from fastface.datasets.loading import load_faces

__all__ = ["FaceSet", "load_faces"]
