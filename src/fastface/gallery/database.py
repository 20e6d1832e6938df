"""The SQLite file: its schema, its connection and its transactions."""

from __future__ import annotations

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from fastface._files import temporary_beside
from fastface.errors import FastFaceError, FileError, FormatError, InputError, file_errors

APPLICATION_ID, VERSION = 0x66666163, 1
_WAIT_SECONDS = 60

# When SQLite moves a row between pages it can leave a copy behind, which no deletion reaches. So
# the rows of `names` and `templates` never move: each has one size, is appended once, and is then
# only overwritten where it lies. All that changes in size, or is indexed, is in `slots`.
_SCHEMA = (
    "CREATE TABLE state (revision INTEGER NOT NULL, settings_revision INTEGER NOT NULL)",
    "CREATE TABLE settings (content BLOB NOT NULL)",
    "CREATE TABLE names (slot INTEGER PRIMARY KEY, content BLOB NOT NULL)",
    "CREATE TABLE templates (slot INTEGER PRIMARY KEY, content BLOB NOT NULL)",
    "CREATE TABLE slots (slot INTEGER PRIMARY KEY, revision INTEGER NOT NULL, "
    "bucket INTEGER, person INTEGER, images BLOB)",
    "CREATE INDEX slots_by_bucket ON slots (bucket)",
    "CREATE INDEX slots_by_revision ON slots (revision)",
)
# The default rollback journal is deleted at each commit. A write-ahead log would keep removed
# people for as long as any reader stayed open.
_PRAGMAS = """
    PRAGMA secure_delete = ON; PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON;
    PRAGMA temp_store = MEMORY; PRAGMA trusted_schema = OFF; PRAGMA cell_size_check = ON
"""


def create(path: Path, settings: bytes) -> None:
    """Make an empty gallery that only its owner can read. It appears whole, or not at all."""
    temporary = temporary_beside(path)
    with file_errors(path, "create"):
        temporary.touch(0o600, exist_ok=False)
        try:
            with closing(_connect(temporary)) as connection:
                connection.executescript(
                    f"PRAGMA page_size = 32768; PRAGMA application_id = {APPLICATION_ID}; "
                    f"PRAGMA user_version = {VERSION}; BEGIN; {'; '.join(_SCHEMA)}"
                )
                connection.execute("INSERT INTO state VALUES (0, 0)")
                connection.execute("INSERT INTO settings VALUES (?)", (settings,))
                connection.execute("COMMIT")
            os.link(temporary, path)
        except sqlite3.Error as error:
            raise _translated(error, path) from error
        finally:
            temporary.unlink()


class _Opened(NamedTuple):
    pid: int
    connection: sqlite3.Connection
    lock: threading.RLock
    search_lock: threading.Lock


class Database:
    """A connection that threads take turns with, and that a forked child opens again."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.name = os.fspath(path)
        with file_errors(path, "open"):
            self.path = Path(path).resolve(strict=True)
        if not self.path.is_file():
            raise FormatError(f"{self.name} is not a fastface gallery, nor any kind of file")
        self._opened: _Opened | None = None
        self._closed = False
        try:
            self._check_format()
        except BaseException:
            self.close()
            raise

    @property
    def search_lock(self) -> threading.Lock:
        """For what a caller keeps in memory. Like the connection's own, it is new after a fork."""
        return self._connection().search_lock

    def query(self, statement: str, *parameters: Any) -> list[Any]:
        """The rows of one statement, which sees the file at one moment."""
        _, connection, lock, _ = self._connection()
        try:
            with lock:
                return connection.execute(statement, parameters).fetchall()
        except (sqlite3.Error, UnicodeDecodeError) as error:
            raise _translated(error, self.name) from error

    @contextmanager
    def transaction(self, write: bool = False) -> Iterator[sqlite3.Connection]:
        """All or nothing, with other threads kept out. Within another, it is part of that one."""
        _, connection, lock, _ = self._connection()
        with lock:
            if connection.in_transaction:
                yield connection
                return
            try:
                try:
                    connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                    yield connection
                    connection.commit()
                finally:
                    connection.rollback()
            except (sqlite3.Error, UnicodeDecodeError) as error:
                raise _translated(error, self.name) from error

    def damaged(self, cause: str) -> FormatError:
        """The error for content that no release writes."""
        return FormatError(f"{self.name} is damaged: {cause}")

    def close(self) -> None:
        """Release the file."""
        if self._opened and not self._closed:
            _, connection, lock, _ = self._connection()
            with lock:
                connection.close()
        self._closed = True

    def _connection(self) -> _Opened:
        if self._closed:
            raise InputError(f"the gallery {self.name} is closed")
        if self._opened is None or self._opened.pid != os.getpid():
            try:
                locks = threading.RLock(), threading.Lock()
                self._opened = _Opened(os.getpid(), _connect(self.path), *locks)
            except (sqlite3.Error, UnicodeDecodeError) as error:
                raise _translated(error, self.name) from error
        return self._opened

    def _check_format(self) -> None:
        if self.query("PRAGMA application_id") != [(APPLICATION_ID,)]:
            raise FormatError(f"{self.name} is not a fastface gallery")
        ((version,),) = self.query("PRAGMA user_version")
        if version > VERSION:
            raise FormatError(
                f"{self.name} has format version {version}, newer than the {VERSION} that this "
                "release reads; upgrade fastface"
            )
        listed = self.query("SELECT sql FROM sqlite_master WHERE name NOT LIKE 'sqlite_stat%'")
        if {sql for (sql,) in listed} != set(_SCHEMA):
            raise self.damaged("its tables are not those of a gallery")


def _connect(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(
        f"{path.absolute().as_uri()}?mode=rw",
        _WAIT_SECONDS,
        isolation_level=None,
        check_same_thread=False,
        uri=True,
    )
    try:
        connection.executescript(_PRAGMAS)
    except BaseException:
        connection.close()
        raise
    return connection


def _translated(error: Exception, name: str | Path) -> FastFaceError:
    kind = getattr(error, "sqlite_errorname", "").removeprefix("SQLITE_").partition("_")[0]
    if kind == "BUSY":
        return FileError(f"{name} has been locked by another process for {_WAIT_SECONDS} seconds")
    if kind in ("FULL", "IOERR", "READONLY", "CANTOPEN", "PERM", "NOMEM"):
        return FileError(f"cannot use {name}: {error}; nothing was changed")
    return FormatError(f"{name} is damaged, or is not a fastface gallery: {error}")
