"""The exceptions. Each is a `FastFaceError` and also the built-in that a caller would expect."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class FastFaceError(Exception):
    """The base of every error that fastface raises."""


class InputError(FastFaceError, ValueError):
    """An argument has a value that cannot be used."""


class InputTypeError(InputError, TypeError):
    """An argument is the wrong kind of object."""


class NotEnoughDataError(InputError):
    """There are too few people or samples for what was asked."""


class UnusableFaceError(InputError):
    """A face cannot be scored: its image, its landmarks or its crop is at fault.

    When a batch raises it, `failures` holds each such face with its own error.
    """

    failures: tuple[Any, ...] = ()


class ImageError(UnusableFaceError, OSError):
    """An image cannot be decoded."""


class NoFaceError(UnusableFaceError):
    """The detector found no face."""


class ManyFacesError(UnusableFaceError):
    """The detector found several faces, and none was chosen."""


class MixUpError(UnusableFaceError):
    """A face to enrol is clearly not the person it is given as, or is clearly another's."""


class FileError(FastFaceError, OSError):
    """A file cannot be read or written."""


class MissingFileError(FileError, FileNotFoundError):
    """A file or folder does not exist."""


class MissingImageError(ImageError, MissingFileError):
    """A face's image file does not exist."""


class ExistingFileError(FileError, FileExistsError):
    """A file is in the way, and was left as it is."""


class FilePermissionError(FileError, PermissionError):
    """The system refused access to a file."""


class FormatError(FastFaceError, ValueError):
    """A manifest, model, gallery or score file is damaged, or is not of that kind."""


class NotFittedError(FastFaceError, ValueError, RuntimeError):
    """A matcher was used before `fit`."""


class NotCalibratedError(FastFaceError, ValueError, RuntimeError):
    """A gallery was asked for a decision that no threshold supports."""


class UnknownPersonError(InputError, KeyError):
    """No one is enrolled under that name."""

    __str__ = Exception.__str__  # KeyError's own would put the message in quotes


class DetectorError(FastFaceError, OSError, RuntimeError):
    """The face detector's model cannot be found, fetched or run."""


class MissingExtraError(FastFaceError, ImportError):
    """An optional dependency is not installed."""

    @classmethod
    def naming(cls, extra: str, purpose: str) -> MissingExtraError:
        """The error for `purpose`, with the command that installs `extra`."""
        return cls(f"{purpose} needs the {extra} extra: in the checkout, pip install '.[{extra}]'")


_FILE_ERRORS: dict[type[OSError], type[FileError]] = {
    FileNotFoundError: MissingFileError,
    FileExistsError: ExistingFileError,
    PermissionError: FilePermissionError,
}


@contextmanager
def file_errors(path: str | os.PathLike[str], action: str) -> Iterator[None]:
    """Turn the system's errors into ours: "cannot <action> <path>: <cause>"."""
    try:
        yield
    except FastFaceError:
        raise
    except OSError as error:
        kind = _FILE_ERRORS.get(type(error), FileError)
        raise kind(f"cannot {action} {os.fspath(path)}: {error.strerror or error}") from error
