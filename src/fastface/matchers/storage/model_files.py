"""Model files: a NumPy .npz archive of a JSON header and numbered arrays, read without pickle."""

from __future__ import annotations

import io
import json
import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np

from fastface._core import Array
from fastface.errors import FileError, FormatError, InputTypeError
from fastface.matchers.storage.encoding import Decoder, UnknownMethodError, checksum, encode
from fastface.matchers.storage.named_files import ChangedFileError
from fastface.matchers.storage.upgrades import VERSION, upgraded

FORMAT = "fastface model"
LARGEST_BYTES = 1 << 30


def to_bytes(value: Any) -> bytes:
    """The content of a model file that holds `value`."""
    arrays: list[Array] = []
    tree = encode(value, arrays)
    if sum(array.nbytes for array in arrays) > 0.9 * LARGEST_BYTES:
        raise InputTypeError(f"a model file holds at most {LARGEST_BYTES >> 20} MiB")
    header = {"format": FORMAT, "version": VERSION, "sha256": checksum(tree, arrays), "model": tree}
    archive = io.BytesIO()
    np.savez(archive, *arrays, header=np.frombuffer(json.dumps(header).encode(), np.uint8))
    return archive.getvalue()


def read(file: IO[bytes], name: str) -> Any:
    """The value in a model file, of any version. `name` is its path, or its gallery's."""
    try:
        with zipfile.ZipFile(file) as archive:
            if sum(member.file_size for member in archive.infolist()) > LARGEST_BYTES:
                raise ValueError(f"it unpacks to more than {LARGEST_BYTES >> 20} MiB")
            header = json.loads(_array(archive, "header").tobytes())
            if header["format"] != FORMAT or header["version"] < 1:
                raise ValueError("its header is of another format")
            if header["version"] > VERSION:
                raise _NewerVersionError(
                    f"its format version is {header['version']}, newer than the {VERSION} that "
                    "this release reads; upgrade fastface"
                )
            arrays = [_array(archive, f"arr_{i}") for i in range(len(archive.infolist()) - 1)]
        if checksum(header["model"], arrays) != header["sha256"]:
            raise ValueError("its checksum does not match")
        tree = upgraded(header["model"], header["version"])
        return Decoder(arrays, Path(name).absolute().parent).decode(tree)
    except FileError as error:
        raise type(error)(f"cannot load {name}: {error}") from None
    except (UnknownMethodError, ChangedFileError, _NewerVersionError) as error:
        raise FormatError(f"cannot load {name}: {error}") from None
    except Exception as error:  # zip, JSON, NumPy and the constructors each have their own kinds
        raise FormatError(f"{name} is damaged, or is not a fastface model: {error}") from error


class _NewerVersionError(Exception):
    pass


def _array(archive: zipfile.ZipFile, name: str) -> Array:
    """A read-only view of a member's bytes, so that a false shape allocates nothing."""
    with archive.open(f"{name}.npy") as member:
        np.lib.format.read_magic(member)
        shape, fortran, dtype = np.lib.format.read_array_header_1_0(member)
        if fortran or dtype.kind not in "biuf":
            raise ValueError(f"{name} is not a plain array of numbers")
        size = archive.getinfo(f"{name}.npy").file_size
        return np.frombuffer(member.read(size), dtype).reshape(shape)
