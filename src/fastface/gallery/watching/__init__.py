"""Decisions on video: who has come, who is not known, and who has left."""

from fastface.gallery.watching.events import Event
from fastface.gallery.watching.stream import watch

__all__ = ["Event", "watch"]
