"""Models that come with the package."""

from __future__ import annotations

import copy
from functools import cache
from pathlib import Path
from typing import TypeVar

from fastface.errors import FormatError
from fastface.matchers.interface.base import Matcher, load_matcher

Kind = TypeVar("Kind", bound=Matcher)

_load_once = cache(load_matcher)


class Shippable:
    """A kind of matcher of which the package has a pretrained model."""

    release_: tuple[str, int] | None = None

    @property
    def name(self) -> str | None:
        """The name of a pretrained model."""
        return self.release_[0] if self.release_ else None

    @property
    def version(self) -> int | None:
        """The version of a pretrained model."""
        return self.release_[1] if self.release_ else None


def shipped(path: Path, kind: type[Kind]) -> Kind:
    """The model in one of the package's files, which is read once."""
    matcher = _load_once(path)
    if not isinstance(matcher, kind):
        raise FormatError(f"{path} is not the model that the package came with")
    return copy.copy(matcher)
