"""Tuning to a site."""

from __future__ import annotations

from dataclasses import dataclass

from fastface.matchers.storage.encoding import storable


@storable
@dataclass(frozen=True, eq=False)
class Site:
    pass
