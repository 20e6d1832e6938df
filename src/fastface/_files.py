"""Write a file so that it is either all there or left as it was."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from fastface.errors import file_errors


def temporary_beside(path: Path) -> Path:
    """An unused hidden name in the same folder, and so on the same file system."""
    return path.with_name(f".{path.name[:100]}.{os.urandom(6).hex()}.tmp")


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file to write, which takes the place of `path` once it is complete and on disk."""
    target = Path(os.path.realpath(path))
    with file_errors(path, "write"):
        if target.exists() and not target.is_file():  # a device or a pipe; a folder fails here
            with target.open("wb") as stream:
                yield stream
            return
        temporary = temporary_beside(target)
        try:
            with temporary.open("xb") as file:
                if target.exists():
                    temporary.chmod(target.stat().st_mode)
                yield file
                file.flush()
                os.fsync(file.fileno())
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
