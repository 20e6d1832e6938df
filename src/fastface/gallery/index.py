"""Every template in one matrix, which follows the file by reading only what has changed."""

from __future__ import annotations

import numpy as np

from fastface._core import Array
from fastface.gallery.database import Database
from fastface.gallery.decisions import Candidate
from fastface.gallery.records import Entry, Records


class Index:
    """The entries' vectors as dense rows, in no particular order."""

    def __init__(self) -> None:
        self._revision = 0
        self._vectors: Array = np.empty((0, 0))
        self._people, self._weights = np.empty(0, np.intp), np.empty(0)
        self._slots: list[int] = []  # of each row
        self._names: list[str] = []  # of each row
        self._rows: dict[int, int] = {}  # of each slot
        self.n_people = 0

    @property
    def vectors(self) -> Array:
        """(entries, length)."""
        return self._vectors[: len(self._slots)]

    def refresh(self, database: Database, records: Records) -> None:
        """Catch up with the file."""
        with database.transaction() as connection:
            revision = records.revisions()[0]
            if revision != self._revision:
                ((n_slots,),) = database.query("SELECT coalesce(max(slot), 0) FROM slots")
                if n_slots > database.path.stat().st_size:
                    raise database.damaged("it lists more slots than it could hold")
                for slot, entry in records.changes(connection, self._revision):
                    self._drop(slot)
                    if entry:
                        self._append(entry, n_slots, database)
                self._revision = revision

    def best(self, scores: Array, k: int) -> list[Candidate]:
        """The `k` best people, given each row's score. A person's is the mean over their faces."""
        rows = None
        if len(scores) > self.n_people:
            people, weights = self._people[: len(scores)], self._weights[: len(scores)]
            totals, faces = np.bincount(people, weights * scores), np.bincount(people, weights)
            rows = np.empty(len(faces), np.intp)
            rows[people] = np.arange(len(people))
            rows, scores = rows[faces > 0], totals[faces > 0] / faces[faces > 0]
        top = np.argpartition(scores, -k)[-k:] if k < len(scores) else np.arange(len(scores))
        found = zip(
            (top if rows is None else rows[top]).tolist(), scores[top].tolist(), strict=True
        )
        candidates = [Candidate(self._names[row], score) for row, score in found]
        return sorted(candidates, key=lambda candidate: (-candidate.score, candidate.name))

    def _append(self, entry: Entry, n_slots: int, database: Database) -> None:
        row, vector = len(self._slots), entry.vector
        if row == len(self._vectors):
            size = 2 * max(n_slots, row) + 64  # memory that is never written costs nothing
            grown = np.empty((size, len(vector)), vector.dtype)
            if row:
                grown[:row] = self._vectors
            self._vectors = grown
            self._people = np.resize(self._people, size)
            self._weights = np.resize(self._weights, size)
        if len(vector) != self._vectors.shape[1]:
            raise database.damaged(f"slot {entry.slot} is not like the others")
        self._vectors[row] = vector
        self._people[row], self._weights[row] = entry.person, entry.n_faces
        self._rows[entry.slot] = row
        self._slots.append(entry.slot)
        self._names.append(entry.name)
        self.n_people += entry.person == entry.slot

    def _drop(self, slot: int) -> None:
        """Move the last row into this slot's."""
        row = self._rows.pop(slot, None)
        if row is None:
            return
        self.n_people -= int(self._people[row]) == slot
        moved, name, last = self._slots.pop(), self._names.pop(), len(self._slots)
        for array in (self._vectors, self._people, self._weights):
            array[row] = array[last]
            array[last] = 0
        if row != last:
            self._slots[row], self._names[row], self._rows[moved] = moved, name, row
