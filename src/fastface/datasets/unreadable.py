"""A stand-in for a file that failed while a set was loaded, so that it is listed with the rest."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import NoReturn, Unpack

from fastface.errors import UnusableFaceError
from fastface.faces.face import About, Face


def unusable_face(path: Path, error: UnusableFaceError, **about: Unpack[About]) -> Face:
    """A face that raises this error about `path` whenever it is used."""
    about.setdefault("name", str(path))
    cause = str(error).removeprefix(f"{about['name']}: ")
    return Face.lazy(partial(_fail, type(error), cause), None, "given", **about)


def _fail(kind: type[UnusableFaceError], cause: str) -> NoReturn:
    raise kind(cause)
