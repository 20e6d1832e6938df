"""Sets of faces: manifests, folders, public databases, rendered heads, and splits."""
