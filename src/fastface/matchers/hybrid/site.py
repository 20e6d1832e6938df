"""Tuning to a site."""

from __future__ import annotations

from dataclasses import dataclass

from fastface._core import Float32
from fastface.faces import FaceSet
from fastface.matchers.storage.encoding import storable


@storable
@dataclass(frozen=True, eq=False)
class Site:
    pass
