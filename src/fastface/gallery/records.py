"""People's names and templates as rows. Each enrolment of a person takes one slot."""

from __future__ import annotations

import re
import sqlite3
import unicodedata
from collections.abc import Iterator
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np

from fastface._core import Array
from fastface.errors import InputError, InputTypeError, UnknownPersonError
from fastface.gallery.database import Database

NAME_BYTES = 256
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
# A template's row is the vector, its type as NumPy writes it, and a CRC-32 of the whole entry.
_TYPE_BYTES, _CHECK_BYTES = 4, 4
_COLUMNS = "slot, person, length(images) / 8, names.content, templates.content"
_JOINED = "LEFT JOIN names USING (slot) LEFT JOIN templates USING (slot)"
_FIND = f"SELECT settings_revision, {_COLUMNS} FROM state LEFT JOIN slots ON bucket = ? {_JOINED}"


class Entry(NamedTuple):
    """One enrolment. `person` is the slot of that person's first one."""

    slot: int
    person: int
    n_faces: int
    name: str
    vector: Array


def checked_name(name: Any) -> str:
    """A name as it is stored: composed Unicode, without spaces around it."""
    if not isinstance(name, str):
        raise InputTypeError(f"a name must be text, not {type(name).__name__}")
    tidy = unicodedata.normalize("NFC", name).strip()
    if not tidy or _UNPRINTABLE.search(tidy) or len(tidy.encode()) > NAME_BYTES:
        raise InputError(
            f"a name must be 1 to {NAME_BYTES} bytes of printable text, not {name[:80]!r}"
        )
    return tidy


class Records:
    """Reads and writes entries. What writes must be called within `database.transaction`."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def find(self, name: str) -> tuple[int, list[Entry]]:
        """The revision of the settings and one person's entries, in one read of the file."""
        stored = _padded(name)
        rows = self._database.query(_FIND, _bucket(stored))
        if not rows:
            raise self._database.damaged("its state is missing")
        return rows[0][0], [self._entry(*row[1:]) for row in rows if row[4] == stored]

    def require(self, name: str) -> tuple[int, list[Entry]]:
        """`find`, for someone who must be there."""
        revision, entries = self.find(name)
        if not entries:
            raise self.unknown(name)
        return revision, entries

    def unknown(self, name: str) -> UnknownPersonError:
        """The error for someone who is not there."""
        return UnknownPersonError(f"{name!r} is not enrolled in {self._database.name}")

    def changes(
        self, connection: sqlite3.Connection, since: int
    ) -> Iterator[tuple[int, Entry | None]]:
        """Each slot written after a revision, with its entry, or None if it was emptied."""
        statement = f"SELECT {_COLUMNS} FROM slots {_JOINED} WHERE revision > ?"
        for row in connection.execute(statement, (since,)):
            yield row[0], None if row[1] is None else self._entry(*row)

    def revisions(self) -> tuple[int, int]:
        """How many changes there have been, and the last of them that changed the settings."""
        match self._database.query("SELECT revision, settings_revision FROM state"):
            case [(int(revision), int(settings_revision))]:
                return revision, settings_revision
        raise self._database.damaged("its state is missing")

    def face_counts(self) -> dict[str, int]:
        """The number of faces that each person was enrolled from, in order of name."""
        counts: dict[str, int] = {}
        for stored, bucket, n_faces in self._database.query(
            "SELECT content, bucket, length(images) / 8 FROM slots LEFT JOIN names USING (slot) "
            "WHERE person IS NOT NULL"
        ):
            if not isinstance(stored, bytes) or _bucket(stored) != bucket or not n_faces:
                raise self._database.damaged("a name does not match its checksum")
            name = _unpadded(stored)
            counts[name] = counts.get(name, 0) + n_faces
        return dict(sorted(counts.items()))

    def fingerprints(self) -> set[int]:
        """Those of every enrolled image."""
        rows = self._database.query("SELECT images FROM slots WHERE person IS NOT NULL")
        if not all(isinstance(images, bytes) and len(images) % 8 == 0 for (images,) in rows):
            raise self._database.damaged("a list of images is cut short")
        return set(np.frombuffer(b"".join(images for (images,) in rows), "<u8").tolist())

    def next_revision(self) -> None:
        """Count one more change, with which the slots that are written next are marked."""
        self._database.query("UPDATE state SET revision = revision + 1")

    def add(self, name: str, vector: Array, fingerprints: list[int], person: int | None) -> None:
        """Write an entry into an empty slot, or a new one. `person` is None for someone new."""
        query, stored = self._database.query, _padded(name)
        vector = vector.astype(vector.dtype.newbyteorder("<"), copy=False)
        content = vector.tobytes() + vector.dtype.str.encode().ljust(_TYPE_BYTES)
        size = len(content) + _CHECK_BYTES
        if query("SELECT length(content) FROM templates LIMIT 1") not in ([], [(size,)]):
            raise InputError("the matcher made a template of another length than those enrolled")
        empty = query("SELECT slot FROM slots WHERE bucket IS NULL LIMIT 1")
        ((slot,),) = empty or query("SELECT coalesce(max(slot), 0) + 1 FROM slots")
        content += _check(slot, person or slot, len(fingerprints), stored, content)
        if empty:
            self._overwrite(slot, stored, content)
        else:
            query("INSERT INTO names VALUES (?, ?)", slot, stored)
            query("INSERT INTO templates VALUES (?, ?)", slot, content)
        images = np.array(fingerprints, "<u8").tobytes()
        self._mark(slot, _bucket(stored), person or slot, images)

    def erase(self, name: str) -> bool:
        """Overwrite a person's entries with zeros, even damaged ones. Were there any?"""
        stored = _padded(name)
        rows = self._database.query(
            f"SELECT slot, length(templates.content) FROM slots {_JOINED} "
            "WHERE bucket = ? AND names.content = ?",
            _bucket(stored),
            stored,
        )
        for slot, length in rows:
            self._overwrite(slot, bytes(NAME_BYTES), bytes(length or 0))
            self._mark(slot, None, None, None)
        return bool(rows)

    def _overwrite(self, slot: int, name: bytes, template: bytes) -> None:
        with self._database.transaction(write=True) as connection:
            for table, content in (("names", name), ("templates", template)):
                with connection.blobopen(table, "content", slot) as blob:
                    if len(blob) != len(content):
                        raise self._database.damaged(f"slot {slot} has the wrong size")
                    blob.write(content)

    def _mark(self, slot: int, bucket: int | None, person: int | None, images: Any) -> None:
        self._database.query(
            "REPLACE INTO slots SELECT ?, revision, ?, ?, ? FROM state",
            *(slot, bucket, person, images),
        )

    def _entry(self, slot: int, person: Any, n_faces: Any, name: Any, content: Any) -> Entry:
        try:
            body = memoryview(content)[:-_CHECK_BYTES]
            if _check(slot, person, n_faces, name, body) != content[-_CHECK_BYTES:]:
                raise ValueError
            dtype = np.dtype(str(body[-_TYPE_BYTES:], "ascii").rstrip())
            return Entry(
                slot, person, n_faces, _unpadded(name), np.frombuffer(body[:-_TYPE_BYTES], dtype)
            )
        except (TypeError, ValueError):
            raise self._database.damaged(f"slot {slot} does not match its checksum") from None


def _padded(name: str) -> bytes:
    return name.encode().ljust(NAME_BYTES, b"\0")


def _unpadded(stored: bytes) -> str:
    return stored.partition(b"\0")[0].decode(errors="replace")


def _bucket(stored: bytes) -> int:
    """Enough of a hash to find a name quickly, and too little to tell that it was ever there."""
    return crc32(stored) & 0xFFFF


def _check(slot: int, person: int, n_faces: int, name: bytes, body: bytes | memoryview) -> bytes:
    return crc32(body, crc32(b"%d %d %d %b" % (slot, person, n_faces, name))).to_bytes(
        _CHECK_BYTES, "little"
    )
