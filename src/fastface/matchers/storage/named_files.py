"""Files that a matcher's settings name, such as a network's weights."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from fastface.errors import FormatError, MissingFileError, file_errors


class ChangedFileError(FormatError):
    """A named file is not the one that a model was made with."""


def hash_of_file(path: str | os.PathLike[str]) -> str:
    """The SHA-256 of a file's content."""
    with file_errors(path, "read"), Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hashes_of_files(settings: Mapping[str, Any]) -> dict[str, str]:
    """The hash of each file that the settings name, by its name as they give it."""
    return {name: hash_of_file(name) for name in _file_names(settings)}


def find_file(name: str, wanted: str, beside: Path) -> str:
    """Where the file with this hash is: under its name, or else in the folder `beside`."""
    last_part = name.replace("\\", "/").rpartition("/")[2]
    present = [each for each in (name, os.fspath(beside / last_part)) if _is_file(each)]
    for place in present:
        if hash_of_file(place) == wanted:
            return place
    if present:
        raise ChangedFileError(
            f"{present[0]} has changed since the model was made; put back the file with the "
            f"SHA-256 {wanted}, or enrol everyone again"
        )
    raise MissingFileError(f"it needs the file {name}; put that back, or in {beside}")


def renamed(value: Any, names: Mapping[str, str]) -> Any:
    """Settings, with other text in place of some files' names."""
    if isinstance(value, str | os.PathLike):
        return names.get(os.fspath(value), value)
    if isinstance(value, dict):
        return {key: renamed(item, names) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [renamed(item, names) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return value


def _file_names(value: Any) -> Iterator[str]:
    """A bare word such as "pose" is never taken for a file, whatever the folder holds."""
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _file_names(item)
    elif isinstance(value, str | os.PathLike):
        name = os.fspath(value)
        is_word = isinstance(value, str) and not set(name) & set("./\\")
        if not is_word and _is_file(name):
            yield name


def _is_file(name: str) -> bool:
    return os.path.isfile(name)  # noqa: PTH113 - pathlib's raises on text too long for a name
