"""Counts as they read in a message."""

from __future__ import annotations


def counted(n: int, one: str, several: str = "") -> str:
    """Such as 1 face, or 1,200 faces."""
    return f"{n:,} {one if n == 1 else several or one + 's'}"
